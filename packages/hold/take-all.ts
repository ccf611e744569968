import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client/client.ts";
import type { HoldOptions } from "../client/hold.ts";
import type { KeptClaim } from "../client/kept-claim.ts";
import { BusError } from "../core/errors.ts";
import { ignore } from "../system/deferred.ts";

const RETRY_MS = 500;

/**
 * Claims every resource, or none. It waits for one at a time while holding no other, so holds that
 * want the same things in any order cannot deadlock, and none sits on what it cannot use yet.
 */
export async function takeAll(
  client: Client,
  resources: string[],
  { wait, ...options }: HoldOptions,
  onWait: (busy: BusError) => void,
): Promise<Map<string, KeptClaim>> {
  for (let awaited: string | undefined; ; ) {
    const taken = new Map<string, KeptClaim>();
    const order = new Set([awaited ?? [], resources.toSorted()].flat());
    for (const resource of order) {
      try {
        taken.set(
          resource,
          await client.hold(resource, { ...options, wait: resource === awaited }),
        );
      } catch (error) {
        await Promise.all([...taken.values()].map((claim) => claim.release().catch(ignore)));
        if (!wait || !(error instanceof BusError) || error.code !== "busy") throw error;
        if (awaited === undefined) onWait(error);
        // Two holds that each had what the other wanted must not meet again in step. A claim in
        // the other scope has no list to join, so it is polled.
        else await sleep(RETRY_MS * Math.random(), undefined, { signal: options.signal });
        awaited = resource;
        break;
      }
    }
    if (taken.size === order.size) return taken;
  }
}
