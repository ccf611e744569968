import { evict } from "../../packages/base/core/claims/index.ts";
import { BusError, isHoldThread, MINUTE } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Call, CallBasics } from "../base/index.ts";
import type { Membership } from "../peers/index.ts";
import type { ClaimNeeds } from "./naming.ts";

/** Long enough for a hold that is alive to have claimed again. */
const EMPTY_FOR_MS = MINUTE;

/** What a hold has not released by now, it has left behind because its command was killed. */
export async function endHold(
  _input: InputOf<"hold.end">,
  call: Call<ClaimNeeds & { membership: Membership }>,
): Promise<null> {
  const { threads, claims, shared, membership } = call.services;
  const thread = call.thread();
  if (!isHoldThread(thread)) throw new BusError("invalid", `${thread} is not the thread of a hold`);
  claims.decide((step) => evict(step, [thread], "exited"));
  const relayHasHeard = shared.involves(thread) && membership.depart(thread, "exited");
  threads.update(thread, { state: "deleted" });
  await relayHasHeard;
  return null;
}

/**
 * Forgets the thread of a `bus hold` when it ends, or once it was killed and has no claim left.
 * It does so until the alarm that it returns is stopped.
 */
export function forgetHoldThreads({
  threads,
  claims,
  shared,
  clock,
}: ClaimNeeds & CallBasics): Alarm {
  const lastBusy = new Map<string, number>();
  const hasClaims = (name: string): boolean =>
    claims.table.involves(name) || shared.own.table.involves(shared.addressOf(name));
  const alarm = new Alarm(clock, () => {
    for (const [name, at] of lastBusy) {
      if (hasClaims(name)) lastBusy.set(name, clock.steady());
      else if (clock.steady() - at > EMPTY_FOR_MS) threads.update(name, { state: "deleted" });
    }
    if (lastBusy.size > 0) alarm.within(EMPTY_FOR_MS);
  });
  const follow = (name: string): void => {
    if (!isHoldThread(name)) return;
    if (threads.isActive(name)) {
      lastBusy.set(name, clock.steady());
      alarm.within(EMPTY_FOR_MS);
    } else {
      lastBusy.delete(name);
      threads.forget(name);
    }
  };
  threads.changed.on(({ thread }) => follow(thread.name));
  for (const { name } of threads.list()) follow(name);
  return alarm;
}
