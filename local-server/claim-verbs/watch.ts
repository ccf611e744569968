import { type ClaimEvent, durationOf, subjectOf } from "../../packages/base/core/claims/index.ts";
import { LONGEST_CLAIM_MS, MINUTE, parseDuration } from "../../packages/base/core/index.ts";
import type { InputOf, WatchResult } from "../../packages/base/protocol/index.ts";
import type { Sleepers } from "../../packages/base/system/index.ts";
import { type ClaimCall, ownTarget, placeIn } from "./naming.ts";

/** Wakes the calls of `watch` that wait for this holding or wait to begin or end. */
export function wakeWatchers(watchers: Sleepers, event: ClaimEvent): void {
  const { owner, key } = subjectOf(event);
  watchers.wake(`${owner} ${key}`);
}

/** Answers from this server's own record, so it goes on working while the relay is away. */
export async function watch(input: InputOf<"watch">, call: ClaimCall): Promise<WatchResult> {
  const { claims, shared, watchers, clock, store } = call.services;
  const waitMs = input.wait === undefined ? LONGEST_CLAIM_MS : parseDuration("--wait", input.wait);
  const until = clock.uptime() + waitMs;
  const target = await ownTarget(input, call);
  const { key } = target.resource;
  const { owner } = placeIn(call, target.shared);
  call.showsOnlyShared = target.shared;
  for (;;) {
    const table = (target.shared ? shared.own : claims).catchUp();
    const holding = table.live(key);
    const now: WatchResult =
      holding?.owner === owner
        ? { state: "held", token: holding.token, ttl_ms: durationOf(holding) }
        : { state: table.waitOf(owner, key) ? "waiting" : "none", token: null };
    const same = input.token === undefined ? now.state === "waiting" : now.token === input.token;
    const isInDoubt = target.shared && shared.own.intents.doubtAbout({ owner, key });
    const leftMs = until - clock.uptime();
    if (!(same || isInDoubt) || leftMs <= 0 || call.signal().aborted) return now;
    await watchers.sleep(`${owner} ${key}`, Math.min(leftMs, MINUTE), call.signal());
    // Rejects if the server has dropped these tables meanwhile.
    await store.durableExceptLazy();
  }
}
