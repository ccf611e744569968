import type { Retention } from "./chunks.ts";

const DEFAULT_ENTRIES = 1_000_000;
const MOST_CHARS = 256 * 1024 * 1024;

export function retentionOf(keepEvents: string | null): Retention {
  return { entries: Number(keepEvents ?? DEFAULT_ENTRIES), chars: MOST_CHARS };
}
