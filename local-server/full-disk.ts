import type { ClaimEvent } from "../packages/base/core/claims/index.ts";

// A read changes things too, as the docs promise: its caller becomes known, its mail counts as read,
// and claims that are overdue end. On a full disk that commit fails. The read then runs once more,
// on services built afresh from the disk. It leaves out the first two, and is answered even if the
// third cannot be stored.

export const NOT_STORED =
  "the local server's disk is full, so what has run out since it filled is shown but not stored";

/** What the services have done since they were built, none of which a full disk has stored. */
export class SinceStart {
  hasRunChange = false;
  private hasGranted = false;

  hear(event: ClaimEvent): void {
    this.hasGranted ||= event.type === "granted";
  }

  /** Whether a read may be answered all the same. */
  mayShow(operation: string, input: unknown): boolean {
    if (this.hasRunChange || operation === "watch") return false;
    // A caller acts on these answers, and an unstored grant or event id may yet go to another.
    if (operation === "check" || operation === "lease") return !this.hasGranted;
    return !(operation === "events" && Object(input).after !== undefined);
  }
}
