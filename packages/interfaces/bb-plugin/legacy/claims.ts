import * as z from "zod";
import { keyPath, ownFiles, type Services } from "../../../../local-server/index.ts";
import type { Request, Step } from "../../../base/core/claims/index.ts";
import { BusError } from "../../../base/core/index.ts";
import { parseResource, type Resource } from "../../../base/core/resources/index.ts";
import { threadName } from "../../../base/protocol/index.ts";
import { type LegacyDatabase, oldTime } from "./database.ts";

const requestRow = z.object({
  resource: z.string(),
  spelled: z.string().nullish(),
  reason: z.string().nullable(),
  expires_ts: oldTime,
});
type RequestRow = z.infer<typeof requestRow>;
const claimRow = requestRow.extend({
  holder: threadName,
  claimed_ts: oldTime,
  heartbeat_ts: oldTime.nullable(),
  released_ts: z.unknown(),
  pickup: z.unknown().optional(),
});
const waiterRow = requestRow.extend({ waiter: threadName, ttl_ms: z.number(), joined_ts: oldTime });

/** Stores a claim or a wait, or returns whatever is in its way. */
type Put = (step: Step, request: Request) => { owner: string } | undefined;

/** Imports live claims and waits with the deadlines that they had, and returns how many. */
export async function importClaims(
  file: LegacyDatabase,
  { claims, shared, threads, mailbox, clock }: Services,
  defaultRepo: string | null,
): Promise<number> {
  let count = 0;
  /** An owner hears of anything that is not carried over. */
  const carryOver = async (
    row: RequestRow,
    owner: string,
    ttlMs: number,
    put: Put,
  ): Promise<void> => {
    if (row.expires_ts <= clock.wall()) return;
    // bb is asked about it when the server starts, which ends what an archived thread held.
    threads.update(owner, { hosted: 1 });
    try {
      const resource = await keyAnew(row, defaultRepo);
      const request = { ...resource, owner, reason: row.reason ?? "", ttlMs };
      const rival = claims.decide((step) => put(step, request));
      if (rival) throw new BusError("busy", `${rival.owner} has it here`);
      count++;
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      const what = `your claim or wait on ${row.spelled ?? row.resource}`;
      const news = `LOST: ${what} was not carried over from the earlier plugin: ${error.message}.`;
      mailbox.tell(owner, news, "imm");
    }
  };

  for await (const row of file.rows("claims", "claimed_ts", claimRow)) {
    if (row.released_ts) continue;
    const renewedAt = row.heartbeat_ts ?? row.claimed_ts;
    const times = { claimedAt: row.claimed_ts, renewedAt, expiresAt: row.expires_ts };
    await carryOver(row, row.holder, row.expires_ts - renewedAt, (step, request) => {
      const rival = step.blockersOf(request)[0] ?? shared.obstacleTo(request, request.owner);
      if (!rival) step.restore({ ...request, ...times, pickup: Boolean(row.pickup) });
      return rival;
    });
  }
  for await (const row of file.rows("claim_waiters", "seq", waiterRow)) {
    await carryOver(row, row.waiter, row.ttl_ms, (step, request): undefined => {
      const { owner, key } = request;
      if (step.table.waitOf(owner, key) || step.table.live(key)?.owner === owner) return;
      step.enqueue(request, row.expires_ts - step.now, row.joined_ts);
    });
  }
  return count;
}

/** A path is keyed from its old key, which is its place on disk, and the rest from what was typed. */
async function keyAnew(row: RequestRow, defaultRepo: string | null): Promise<Resource> {
  const spelled = row.spelled ?? row.resource;
  const isPath = row.resource.startsWith("path:");
  const parsed = parseResource(isPath ? row.resource : spelled, defaultRepo);
  const resource = "key" in parsed ? parsed : await keyPath(parsed, ownFiles());
  return { ...resource, spelled };
}
