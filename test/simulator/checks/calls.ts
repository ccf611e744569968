import { type CallRecord, codeOf, describe, type History } from "../history.ts";

const LONGEST_CALL_MS = 10_000;
/** A job tries again for 15 s, or for 35 s while the relay answers. */
const LONGEST_JOB_CALL_MS = 35_500 + LONGEST_CALL_MS;
const LOCAL_VERBS = ["recv", "thread.add", "thread.archive"];

const isLocal = ({ op, input }: CallRecord) => input.shared === false || LOCAL_VERBS.includes(op);

/** A move is several requests in turn, and the 10 s hold for each. */
const LONGEST_MOVE_MS = 2 * LONGEST_CALL_MS;
const isMove = ({ op }: CallRecord) => op === "task.share" || op === "task.unshare";

function* slowerThan(history: History, ms: number, calls: CallRecord[]) {
  for (const call of calls) {
    if (call.end - call.start > ms && !history.wasOut(call.machine, call.start, call.end)) {
      yield `${describe(call)} took ${(call.end - call.start).toFixed()} ms`;
    }
  }
}

/** Computing takes no simulated time, so a local verb that took any has waited for something. */
export function* localCarriesOn(history: History) {
  const calls = history.calls.filter(isLocal);
  yield* slowerThan(history, 0.01, calls);
  for (const call of calls) {
    if (codeOf(call) === "unavailable") yield `${describe(call)} needed the relay`;
  }
}

/** Every call ends in time, and once the faults have stopped none fails for want of a relay. */
export function* progress(history: History) {
  const { calls, settledAt } = history;
  const byJobs = calls.filter(({ machine }) => machine.isJob);
  yield* slowerThan(
    history,
    LONGEST_CALL_MS,
    calls.filter((call) => !call.machine.isJob && !isMove(call)),
  );
  yield* slowerThan(history, LONGEST_MOVE_MS, calls.filter(isMove));
  yield* slowerThan(history, LONGEST_JOB_CALL_MS, byJobs);
  for (const call of calls.filter(({ start }) => start > settledAt)) {
    const code = codeOf(call);
    if (code === "unavailable" || code === "blind" || code === "internal") {
      yield `${describe(call)} failed after the faults had stopped: ${JSON.stringify(call.answer)}`;
    }
  }
}
