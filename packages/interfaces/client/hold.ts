import { setTimeout as sleep } from "node:timers/promises";
import {
  BusError,
  formatDuration,
  LONGEST_CLAIM_MS,
  Multimap,
  parseDuration,
  parseWait,
} from "../../base/core/index.ts";
import type { ScopeFlags, WatchResult } from "../../base/protocol/index.ts";
import { ignore, instant } from "../../base/system/index.ts";
import type { BaseClient, CallOptions } from "./base-client.ts";
import { type KeepOptions, KeptClaim } from "./kept-claim.ts";

export interface HoldOptions
  extends CallOptions,
    ScopeFlags,
    Pick<KeepOptions, "marginMs" | "onWarning"> {
  reason: string;
  /** How long the claim outlives this process, at most. The default is 5m. */
  ttl?: string | undefined;
  /** If it is busy, join its wait list and resolve at the grant. `signal` leaves the list. */
  wait?: boolean | undefined;
  max_wait?: string | undefined;
}

/** `onEnd` hears when the claim's user is done with it. */
export async function hold(
  client: BaseClient,
  resource: string,
  { signal, marginMs, onWarning, ttl = "5m", ...fields }: HoldOptions,
  onEnd: () => void,
): Promise<KeptClaim> {
  const ttlMs = parseDuration("ttl", ttl);
  if (marginMs !== undefined && marginMs >= ttlMs) {
    throw new BusError("invalid", `the ttl must be longer than ${formatDuration(marginMs)}`);
  }
  for (;;) {
    const since = instant();
    const answer = await client.call("claim", { resource, ttl, ...fields });
    const { result, claim, blocker, shared } = answer;
    const keep = (token: number): KeptClaim =>
      new KeptClaim(client, { resource, shared, token, ttlMs, since, marginMs, onWarning, onEnd });
    if (result === "held" && claim) return keep(claim.token);
    if (result !== "waiting") {
      const why = blocker ? `${blocker.address} is in the way (${blocker.reason})` : "others wait";
      throw new BusError("busy", `${resource} is busy: ${why}`, { ...answer });
    }
    const { token, ttl_ms } = await granted(client, { resource, shared, local: !shared }, signal);
    // Claiming again confirms the grant and restarts the ttl, at the price of a second round trip.
    // A CI job, which is remote, must: it loses an unconfirmed grant when its link is down.
    const isNearlyWhole = ttl_ms === ttlMs && instant().uptime - since.uptime < ttlMs / 100;
    if (token !== null && isNearlyWhole && !client.isRemote) return keep(token);
  }
}

async function granted(
  client: BaseClient,
  target: ScopeFlags & { resource: string },
  signal: AbortSignal | undefined,
): Promise<WatchResult> {
  let seen: WatchResult;
  try {
    // A proxy ends a request that stays silent for long.
    const watch = { ...target, wait: "25s" };
    do seen = await client.call("watch", watch, { signal });
    while (seen.state === "waiting");
  } catch (error) {
    await client.request("release", target).catch(ignore);
    throw error;
  }
  if (seen.state === "held") return seen;
  throw new BusError("busy", `the wait for ${target.resource} ended before it was granted`);
}

/**
 * A server takes a thread's second claim for a renewal, so it cannot keep two holds by one thread
 * apart. This does, for those on one connection.
 */
export class HoldTurns {
  /** The first in each line has its turn. The others sleep until they are aborted. */
  private readonly lines = new Multimap<string, AbortController>();

  /** Resolves with what ends the turn. `caller` tells apart the threads of the connection. */
  async take(caller: string, resource: string, options: HoldOptions): Promise<() => void> {
    const { signal } = options;
    const waitMs = parseWait(options, LONGEST_CLAIM_MS) ?? 0;
    const name = `${caller} ${resource}`;
    const place = new AbortController();
    const first = (): AbortController | undefined => this.lines.get(name).values().next().value;
    const leave = (): void => {
      this.lines.delete(name, place);
      first()?.abort();
    };
    this.lines.add(name, place);
    if (first() !== place && waitMs > 0) {
      const woken = AbortSignal.any([place.signal, signal ?? []].flat());
      await sleep(waitMs, undefined, { signal: woken, ref: false }).catch(ignore);
    }
    if (first() === place && !signal?.aborted) return leave;
    leave();
    signal?.throwIfAborted();
    throw new BusError("busy", `${resource} is busy: another hold of this thread has it`);
  }
}
