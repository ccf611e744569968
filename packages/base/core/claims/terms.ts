import { HOUR, parseDuration } from "../duration.ts";
import { BusError } from "../errors.ts";
import { boundedText, LIMITS } from "../limits.ts";

// What a claim and a task's lease are both asked for with.

const DEFAULT_MAX_WAIT_MS = 2 * HOUR;

export function parseReason(text: string): string {
  return boundedText("--reason", text, LIMITS.reasonChars);
}

/** How long to stay on a wait list, or null for a caller who will not wait. */
export function parseWait(
  { wait, max_wait }: { wait?: boolean | undefined; max_wait?: string | undefined },
  longestMs: number,
): number | null {
  if (max_wait === undefined) return wait ? DEFAULT_MAX_WAIT_MS : null;
  if (!wait) throw new BusError("invalid", "--max-wait goes with --wait");
  return parseDuration("--max-wait", max_wait, longestMs);
}
