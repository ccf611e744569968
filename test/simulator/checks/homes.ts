import { type CallRecord, describe, type History, resultOf } from "../history.ts";
import type { Machine } from "../world/machine.ts";

/** Only the relay could have given this answer. */
const isServed = (call: CallRecord) =>
  call.op === "join"
    ? resultOf(call)?.address.includes("@")
    : call.input.shared && resultOf(call)?.result === "held";

/**
 * A name passes to a new home only by a take-over, and a home that has lost it to another gets it
 * back only so. A store that was lost may not know who had it.
 */
export function* oneHome({ calls, losses }: History) {
  const served = calls.filter(isServed);
  for (const [index, call] of served.entries()) {
    const { machine, start, end } = call;
    const tookOver = (after: number) =>
      calls.some(
        (one) =>
          one.machine === machine && one.input.take_over && one.start < end && one.end > after,
      );
    if (isNewHome(machine) && !tookOver(0)) yield `${describe(call)} was served on a new home`;
    if (losses.some(({ at }) => at < end)) continue;
    const namesakes = served.slice(0, index).filter((one) => one.machine.server === machine.server);
    const rival = namesakes.findLast((one) => one.machine !== machine && one.end < start);
    const before =
      rival && namesakes.find((one) => one.machine === machine && one.end < rival.start);
    if (rival && before && !tookOver(before.end)) {
      yield `${describe(call)} was served, though ${rival.machine.name} had the name since`;
    }
  }
}

const isNewHome = ({ name, server, isCopy }: Machine) => name !== server && !isCopy;
