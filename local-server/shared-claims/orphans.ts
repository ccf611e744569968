import * as z from "zod";
import {
  type Holding,
  type Waiter,
  WITHDRAWALS,
  type Withdrawal,
} from "../../packages/base/core/claims/index.ts";
import { oneOf, parseJson } from "../../packages/base/protocol/index.ts";
import type { Stream } from "../events/index.ts";

/** So that no reconnection takes long. An outage seldom sees as many. */
const EVENTS_READ = 100_000;

const ending = z.object({
  token: z.number().optional(),
  ticket: z.number().optional(),
  cause: oneOf(WITHDRAWALS, "withdrawn"),
});

/**
 * Why each orphan ended here while the relay could not be told, by this server's own events. One that
 * was never stored is `withdrawn`. Tokens and tickets come from one counter, so a number names one claim.
 */
export function causesOfOrphans(events: Stream): (orphan: Holding | Waiter) => Withdrawal {
  const { table } = events;
  const causes = new Map<number | undefined, Withdrawal>();
  const ends = table.readMatching(table.head - EVENTS_READ, table.head, "bus.claim.*", '"cause":');
  for (const { payload } of ends.filter((row) => row.payload.includes('"shared":true'))) {
    const { token, ticket, cause } = parseJson(ending, payload, "a stored event");
    causes.set(token ?? ticket, cause);
  }
  // A holding may have been granted to a wait that had ended here.
  return (orphan) =>
    ("token" in orphan && causes.get(orphan.token)) || (causes.get(orphan.ticket) ?? "withdrawn");
}
