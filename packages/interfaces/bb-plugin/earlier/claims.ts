import { homedir } from "node:os";
import { z } from "zod";
import { ClockSteps } from "../../../../local-server/base/clock-steps.ts";
import type { Foundation } from "../../../../local-server/base/foundation.ts";
import { LocalClaims } from "../../../../local-server/claims/local-claims.ts";
import { nodeFiles } from "../../../../local-server/files/node-files.ts";
import { keyPath } from "../../../../local-server/files/path-key.ts";
import type { SharedView } from "../../../../local-server/shared-claims/view.ts";
import type { ClaimEvent, Request } from "../../../base/core/claims/records.ts";
import { BusError } from "../../../base/core/errors.ts";
import { parseResource, type Resource } from "../../../base/core/resources/resource.ts";
import { threadName } from "../../../base/protocol/records.ts";
import { type EarlierFile, oldTime } from "./files.ts";

const terms = z.object({
  resource: z.string(),
  spelled: z.string().nullish(),
  reason: z.string().nullable(),
  expires_ts: oldTime,
});
const claimRow = terms.extend({
  holder: threadName,
  claimed_ts: oldTime,
  heartbeat_ts: oldTime.nullable(),
  released_ts: z.unknown(),
  pickup: z.unknown().optional(),
});
const waiterRow = terms.extend({ waiter: threadName, ttl_ms: z.number(), joined_ts: oldTime });

export interface Destination {
  base: Foundation;
  shared: SharedView;
  defaultRepo: string | null;
  adopt(thread: string): void;
  tell(thread: string, news: string): void;
  follow(event: ClaimEvent): void;
}

/** Imports live claims and waits with the deadlines that they had, and returns how many. */
export async function importClaims(file: EarlierFile, into: Destination): Promise<number> {
  const { base, shared, defaultRepo, adopt, tell } = into;
  const claims = new LocalClaims(base, shared, new ClockSteps(base));
  claims.changed.on(into.follow);
  const isLive = (row: z.infer<typeof terms>): boolean => row.expires_ts > base.clock.wall();
  let count = 0;

  /** `restore` returns whoever is in the way. An owner hears of anything that is not carried over. */
  const carryOver = async (
    row: z.infer<typeof terms>,
    owner: string,
    ttlMs: number,
    restore: (request: Request) => string | undefined,
  ): Promise<void> => {
    adopt(owner);
    try {
      const resource = await keyAnew(row, defaultRepo);
      const rival = restore({ ...resource, owner, reason: row.reason ?? "", ttlMs });
      if (rival !== undefined) throw new BusError("busy", `${rival} has it here`);
      count++;
    } catch (error) {
      if (!(error instanceof BusError)) throw error;
      const what = `your claim or wait on ${row.spelled ?? row.resource}`;
      tell(owner, `LOST: ${what} was not carried over from the earlier plugin: ${error.message}.`);
    }
  };

  for await (const row of file.rows("claims", "claimed_ts", claimRow)) {
    if (row.released_ts || !isLive(row)) continue;
    const renewedAt = row.heartbeat_ts ?? row.claimed_ts;
    const times = { claimedAt: row.claimed_ts, renewedAt, expiresAt: row.expires_ts };
    await carryOver(row, row.holder, row.expires_ts - renewedAt, (request) =>
      claims.decide((step) => {
        const rival = step.blockersOf(request)[0] ?? shared.obstacleTo(request, request.owner);
        if (!rival) step.restore({ ...request, ...times, pickup: Boolean(row.pickup) });
        return rival?.owner;
      }),
    );
  }
  for await (const row of file.rows("claim_waiters", "seq", waiterRow)) {
    if (!isLive(row)) continue;
    await carryOver(row, row.waiter, row.ttl_ms, (request) => {
      claims.decide((step) => {
        const { owner, key } = request;
        if (step.table.waitOf(owner, key) || step.table.live(key)?.owner === owner) return;
        step.enqueue(request, row.expires_ts - step.now, row.joined_ts);
      });
      return undefined;
    });
  }
  return count;
}

/** The old key of a path is its place on disk. For the rest, what was typed says more. */
async function keyAnew(row: z.infer<typeof terms>, defaultRepo: string | null): Promise<Resource> {
  const spelled = row.spelled ?? row.resource;
  const parsed = parseResource(
    row.resource.startsWith("path:") ? row.resource : spelled,
    defaultRepo,
  );
  const resource = "key" in parsed ? parsed : await keyPath(parsed, nodeFiles(null, homedir()));
  return { ...resource, spelled };
}
