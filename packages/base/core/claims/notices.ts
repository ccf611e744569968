import { formatDuration, shellWord, timestamp } from "../index.ts";
import type { Delivery } from "../messages/index.ts";
import {
  type ClaimEvent,
  durationOf,
  type HoldingEnd,
  subjectOf,
  type WaitEnd,
} from "./records.ts";
import { scopeFlag } from "./sharing.ts";

/** A message that the bus writes to the owner of a holding or a wait. */
export interface Notice {
  kind: "claim" | "release";
  delivery: Delivery;
  fields: Record<string, string>;
}

const REVOKED = "this server's token was revoked";
const DISCONNECTED = "this server was disconnected from the relay";
const RESTORED = "this server was restored from a backup";
const DISPLACED = "the relay refuses this home its name";
const UNSHARED = "the project is no longer shared";
const VANISHED =
  "the relay no longer has it: it ran out while this server was cut off, or the store was replaced";
const LOSSES: Partial<Record<HoldingEnd, string>> = {
  expired: "EXPIRED: your claim expired, and the next claimant takes it",
  revoked: `LOST: your claim was released because ${REVOKED}`,
  disconnected: `LOST: your claim was released because ${DISCONNECTED}`,
  restored: `LOST: your claim ended because ${RESTORED}`,
  displaced: `LOST: your claim ended because ${DISPLACED}`,
  vanished: `LOST: your claim is gone, because ${VANISHED}`,
  unshared: `LOST: your claim ended because ${UNSHARED}`,
};
const ENDED_WAITS: Partial<Record<WaitEnd, string>> = {
  expired: "your --max-wait ran out",
  revoked: REVOKED,
  disconnected: DISCONNECTED,
  restored: RESTORED,
  displaced: DISPLACED,
  vanished: VANISHED,
  unshared: UNSHARED,
  "in-doubt":
    "this server stopped as the relay answered you, and the relay has not confirmed it since",
};

/** Whether an owner gets a notice of `event`. It gets none for what its own call did. */
export function isTold(event: ClaimEvent): boolean {
  if (event.type === "ended") return event.forced !== undefined || event.cause in LOSSES;
  if (event.type === "dequeued") return event.cause in ENDED_WAITS;
  return event.type === "granted" || event.type === "wanted";
}

function lossOf({ cause, forced }: Extract<ClaimEvent, { type: "ended" }>): string | undefined {
  if (!forced) return LOSSES[cause];
  return cause === "overruled"
    ? `LOST: your claim was local, and ${forced.by} has a shared one (${forced.reason})`
    : `FORCED: ${forced.by} released your claim (${forced.reason})`;
}

/** Words the notice for `event`. `program` is how its reader runs the bus. */
export function noticeFor(
  event: ClaimEvent,
  shared: boolean,
  program: string,
  sharedByDefault: boolean = false,
): Notice | undefined {
  if (!isTold(event)) return undefined;
  const { spelled } = subjectOf(event);
  const command = (verb: string): string =>
    `${program} ${verb} ${shellWord(spelled)}${scopeFlag(shared, sharedByDefault)}`;
  const scope: Record<string, string> = shared ? { scope: "shared" } : {};
  const about = (kind: Notice["kind"], fields: Notice["fields"]): Notice => ({
    kind,
    // A loss interrupts too: the thread may be about to act on what it no longer holds.
    delivery: "imm",
    fields: { resource: spelled, ...fields, ...scope },
  });

  switch (event.type) {
    case "granted": {
      const { holding } = event;
      const reason =
        `GRANTED to you from the wait list, until ${timestamp(holding.expiresAt)}. ` +
        `Confirm with: ${command("claim")} --reason ${shellWord(holding.reason)} ` +
        `--ttl ${formatDuration(holding.ttlMs)}`;
      const ttl = formatDuration(durationOf(holding));
      return about("claim", { ttl, reason, token: String(holding.token) });
    }
    case "wanted": {
      const { by } = event;
      const news = event.queued
        ? `is waiting for ${by.spelled} (${by.reason}), so your claim will not be renewed`
        : `tried to claim ${by.spelled} (${by.reason}), and it is still yours`;
      const reason = `${by.owner} ${news}. When you are done: ${command("release")}`;
      return about("claim", { ttl: formatDuration(by.ttlMs), reason });
    }
    case "ended": {
      // Its reader may have claimed again by now, and the token says which holding is meant.
      const token = String(event.holding.token);
      return about("release", { reason: `${lossOf(event)}. You no longer hold it.`, token });
    }
    case "dequeued": {
      const why = ENDED_WAITS[event.cause];
      const reason =
        event.cause === "in-doubt"
          ? `LOST: ${why}. You neither hold it nor wait for it.`
          : `WAIT ENDED: ${why}. You are off the wait list.`;
      return about("release", { reason });
    }
    default:
      return undefined;
  }
}
