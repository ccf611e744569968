import type { ClaimEvent } from "../packages/base/core/claims/records.ts";
import { catalogue } from "../packages/base/protocol/catalogue.ts";

// A read writes too: it makes its caller known, marks mail as read, and ends what is overdue. On a
// full disk that write fails. So the read runs once more, on a server that has just started from the
// disk, leaves no trace, and is answered even if what fell due cannot be stored.

export const NOT_STORED =
  "the local server's disk is full, so what has run out since it filled is shown but not stored";

/** `watch` is left out: it waits for a change. The last two are reads that no API key may make. */
const READS = new Set([
  ...Object.entries(catalogue)
    .filter(([name, { access }]) => access === "read" && name !== "watch")
    .map(([name]) => name),
  "config.get",
  "key.list",
]);

export function isRead(operation: string): boolean {
  return READS.has(operation);
}

/** What a server has done since it started from the disk, as far as a read must not pass it on. */
export class SinceStart {
  hasRunChange = false;
  private hasGranted = false;

  hear(event: ClaimEvent): void {
    this.hasGranted ||= event.type === "granted";
  }

  /** Whether a read may be answered, although none of this was stored. */
  mayShow(operation: string, input: unknown): boolean {
    if (this.hasRunChange) return false;
    // A caller acts on these, and a grant or an event's number may yet go to another.
    if (operation === "check" || operation === "lease") return !this.hasGranted;
    return !(operation === "events" && Object(input).after !== undefined);
  }
}
