import { setTimeout as sleep } from "node:timers/promises";
import {
  BusError,
  formatDuration,
  LONGEST_CLAIM_MS,
  Multimap,
  parseDuration,
  parseWait,
} from "../../base/core/index.ts";
import type { ScopeFlags } from "../../base/protocol/index.ts";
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
  // A grant from the wait list is confirmed by claiming again.
  for (;;) {
    const since = instant();
    const answer = await client.call("claim", { resource, ttl, ...fields });
    const { result, claim, blocker, shared } = answer;
    if (result === "held" && claim) {
      const kept = { resource, shared, token: claim.token, ttlMs, since };
      return new KeptClaim(client, { ...kept, marginMs, onWarning, onEnd });
    }
    if (result !== "waiting") {
      const why = blocker ? `${blocker.address} is in the way (${blocker.reason})` : "others wait";
      throw new BusError("busy", `${resource} is busy: ${why}`, { ...answer });
    }
    await granted(client, { resource, shared, local: !shared }, signal);
  }
}

async function granted(
  client: BaseClient,
  target: ScopeFlags & { resource: string },
  signal: AbortSignal | undefined,
): Promise<void> {
  let state = "waiting";
  try {
    // A proxy ends a request that stays silent for long.
    const watch = { ...target, wait: "25s" };
    while (state === "waiting") ({ state } = await client.call("watch", watch, { signal }));
  } catch (error) {
    await client.request("release", target).catch(ignore);
    throw error;
  }
  if (state === "none") {
    throw new BusError("busy", `the wait for ${target.resource} ended before it was granted`);
  }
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
