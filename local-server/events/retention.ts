import { BusError } from "../../packages/base/core/errors.ts";
import { excerpt } from "../../packages/base/core/text.ts";
import type { Retention } from "./chunks.ts";

const DEFAULT_ENTRIES = 1_000_000;
const MOST_CHARS = 256 * 1024 * 1024;

/** Reads the `keepEvents` setting as typed. */
export function parseKeepEvents(text: string): string {
  const count = /^\d+(?:[,_]\d{3})*$/.test(text.trim()) ? Number(text.replace(/\D/g, "")) : 0;
  if (count >= 100 && count <= 10_000_000) return String(count);
  throw new BusError("invalid", `${excerpt(text)} is not a whole number from 100 to 10,000,000`);
}

export function retentionOf(keepEvents: string | null): Retention {
  return { entries: Number(keepEvents ?? DEFAULT_ENTRIES), chars: MOST_CHARS };
}
