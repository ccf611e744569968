import { setTimeout as sleep } from "node:timers/promises";
import { BusError, messageOf } from "../../base/core/index.ts";
import { ignore } from "../../base/system/index.ts";
import type { Client, HoldOptions, KeptClaim } from "../client/index.ts";

const RETRY_MS = 500;
/** The rounds in which it holds nothing while it waits. */
const EMPTY_HANDED_ROUNDS = 3;

/**
 * Claims every resource, or none. At first it waits for one at a time while holding no other, so it
 * blocks nobody meanwhile. That could go on for ever if two resources are always wanted, so after a
 * few rounds it keeps what it has. All holds then wait in one order, and a wait that
 * would deadlock even so is refused, which starts another round.
 */
export async function takeAll(
  client: Client,
  resources: string[],
  { wait, onWarning, ...options }: HoldOptions,
  onWait: (busy: BusError) => void,
): Promise<Map<string, KeptClaim>> {
  for (let round = 0, latest: string | undefined; ; round++) {
    const keeps = round >= EMPTY_HANDED_ROUNDS;
    const taken = new Map<string, KeptClaim>();
    const first = keeps ? undefined : latest;
    const order = new Set([first ?? [], resources.toSorted()].flat());
    const warn = (warning: BusError): void => {
      if (taken.size === order.size) onWarning?.(warning);
    };
    try {
      for (const resource of order) {
        const claiming = { ...options, onWarning: warn, wait: keeps || resource === first };
        latest = resource;
        taken.set(resource, await client.hold(resource, claiming));
      }
      for (const { signal } of taken.values()) {
        if (signal.aborted) throw new BusError("busy", messageOf(signal.reason));
      }
      return taken;
    } catch (error) {
      await Promise.all([...taken.values()].map((claim) => claim.release().catch(ignore)));
      if (!wait || !(error instanceof BusError) || !mayClear(error, taken.size > 0)) throw error;
      if (round === 0) onWait(error);
      // Two holds that each had what the other wanted must not meet again in step. A claim in
      // the other scope has no list to join, so it is polled.
      else await sleep(RETRY_MS * Math.random(), undefined, { signal: options.signal });
    }
  }
}

function mayClear({ code }: BusError, holdsSome: boolean): boolean {
  return code === "busy" || (code === "deadlock" && holdsSome);
}
