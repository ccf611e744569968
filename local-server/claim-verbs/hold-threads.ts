import { BusError, isHoldThread, MINUTE } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { CallBasics } from "../base/index.ts";
import type { ClaimCall, ClaimNeeds } from "./naming.ts";

/** Long enough for a hold that is alive to have claimed again. */
const EMPTY_FOR_MS = MINUTE;

export function endHold(_input: InputOf<"hold.end">, call: ClaimCall): null {
  const thread = call.thread();
  if (!isHoldThread(thread)) throw new BusError("invalid", `${thread} is not the thread of a hold`);
  call.services.threads.update(thread, { state: "deleted" });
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
