import type { view } from "../../../packages/base/protocol/index.ts";
import { type CallRecord, describe, type History, resultOf } from "../history.ts";
import { numberOf } from "../task-names.ts";
import type { Beliefs } from "./beliefs.ts";
import { oneHolder } from "./claims.ts";
import { ENDS_A_LEASE, firstTry, leaseOn, mayHaveRun } from "./leases.ts";

const accepted = ({ calls }: History, op: string) =>
  calls.filter((call) => call.op === op && resultOf(call) && isLasting(call));

/** What a second home does to a project of its own goes with it. */
const isLasting = ({ machine }: CallRecord) => !machine.isCopy;

/** Only then may a server have work that the project lacks, and set it aside. */
const mayHaveForked = ({ losses, displaced }: History) =>
  losses.length > 0 || displaced.some(({ byCopy }) => byCopy);

/** What each server said of the project, once all was finished. */
function lastWords({ calls, settledAt }: History) {
  const reads = calls.filter((call) => call.start > settledAt && resultOf(call));
  const lists = reads.filter(({ op, input }) => op === "task.list" && input.all);
  return {
    copies: lists
      .filter(({ input }) => input.project)
      .map((call) => ({ name: call.machine.name, tasks: resultOf(call).tasks as view.TaskRow[] })),
    anywhere: lists.flatMap((call) =>
      (resultOf(call).tasks as view.TaskRow[]).map((task) => ({ ...task, on: call.machine })),
    ),
    shown: reads.filter(({ op }) => op === "task.show").map(resultOf) as view.TaskDetail[],
  };
}

/** Whether a store was lost while neither its backup nor any copy had `text`, which `call` wrote. */
function wentWithAStore({ losses, copied }: History, call: CallRecord, text: unknown) {
  return losses.some(({ at, noticedAt, backupAt }) => {
    // A restored store is written to until it is found out, and may then be replaced by a copy.
    const lostAt = call.start < at ? at : noticedAt;
    if (lostAt === Infinity || call.start > lostAt || call.end < backupAt) return false;
    return (copied.get(String(text)) ?? Infinity) > lostAt;
  });
}

/** No two threads have one task within a ttl, and none ends a lease but the present one. */
export function* oneWorker(leases: Beliefs, history: History) {
  yield* oneHolder(leases);
  for (const call of ENDS_A_LEASE.flatMap((op) => accepted(history, op))) {
    const { machine, thread, input } = call;
    if (leases.isInDoubt(call.end)) continue;
    // A repeat is given the first answer.
    const { start } = firstTry(history, call);
    const grips = leases.grips.filter(({ party }) => party.key === leaseOn(input.key));
    const own = grips.find(({ token }) => token === input.token);
    const later = grips.find(
      ({ token, askedAt, from }) => own && token > own.token && askedAt > own.from && from < start,
    );
    if (later && !leases.isInDoubt(later.from)) {
      yield `${describe(call)} was accepted, after token ${later.token} was given`;
    }
    const rival = grips.find(
      ({ party, from, until, promisedUntil }) =>
        (party.machine !== machine || party.thread !== thread) &&
        from < start &&
        Math.min(until, promisedUntil) > call.end &&
        !leases.wasSupplanted(party, call.end),
    );
    if (rival) yield `${describe(call)} was accepted, while token ${rival.token} was another's`;
  }
}

/** The result that was accepted is the one that the task has in the end, so no other was. */
export function* oneResult(history: History) {
  // Until it is found out, a restored store knows of no result that came after its backup.
  const isByOldStore = ({ start, end }: CallRecord) =>
    history.losses.some(
      ({ at, noticedAt }) =>
        at < end && start < noticedAt && at < noticedAt && noticedAt < Infinity,
    );
  const { shown, anywhere } = lastWords(history);
  const isSetAside = ({ machine, input }: CallRecord) =>
    mayHaveForked(history) &&
    anywhere.some(
      ({ on, key, state }) =>
        on === machine &&
        !key.startsWith("AG-") &&
        numberOf(key) === numberOf(input.key) &&
        state === "done",
    );
  const standing = accepted(history, "task.done").filter((call) => {
    const first = firstTry(history, call);
    return (
      !isByOldStore({ ...call, start: first.start }) &&
      !wentWithAStore(history, first, call.input.result) &&
      !isSetAside(call)
    );
  });
  for (const call of standing) {
    const { key, result } = call.input;
    const other = standing.find(({ input }) => input.key === key && input.result !== result);
    if (other) yield `${describe(call)} was accepted, and so was ${describe(other)}`;
    const kept = shown.find(
      (task) => numberOf(task.key) === numberOf(key) && task.result !== result,
    );
    if (kept) yield `${describe(call)} was accepted, and the task has ${kept.result}`;
  }
  for (const { key, state, result } of shown) {
    const isItsSource = (call: CallRecord) => call.input.result === result && mayHaveRun(call);
    if (state === "done" && !history.calls.some(isItsSource)) {
      yield `${key} has ${result}, which was refused`;
    }
  }
}

/** Once faults have stopped, each task is there once, can be finished, and is the same on every server. */
export function* noTaskLost(history: History) {
  if (history.settledAt === Infinity) return;
  const { copies, anywhere, shown } = lastWords(history);
  const [model = { name: "any server", tasks: [] }, ...others] = copies;
  const summaryOf = (tasks: view.TaskRow[]) =>
    tasks
      .map(({ key, title, state, revision }) => [numberOf(key), title, state, revision])
      .join(" ");
  for (const { name, tasks } of others) {
    if (summaryOf(tasks) !== summaryOf(model.tasks)) {
      yield `${name} has ${summaryOf(tasks)}, and ${model.name} has ${summaryOf(model.tasks)}`;
    }
  }
  for (const { key, state, hindrance } of copies.flatMap(({ tasks }) => tasks)) {
    if (state !== "done") yield `${key} is stranded: it is ${state} (${hindrance})`;
  }
  for (const call of accepted(history, "task.add")) {
    const { title, unique_key } = call.input;
    const isIt = (task: view.TaskDetail) =>
      unique_key ? task.unique_key === unique_key : task.title === title;
    const numbers = new Set(shown.filter(isIt).map(({ key }) => numberOf(key)));
    const first = firstTry(history, call);
    // The answer that the relay kept for a repeat goes with its store.
    const isForgotten =
      !unique_key &&
      history.losses.some(
        ({ at, noticedAt }) => first.start < noticedAt && at < call.end && first !== call,
      );
    if (numbers.size > 1 && !isForgotten) yield `${describe(call)} is there ${numbers.size} times`;
    if (resultOf(call).duplicate || model.tasks.some((task) => task.title === title)) continue;
    const isSetAside = mayHaveForked(history) && anywhere.some((task) => task.title === title);
    if (!isSetAside && !wentWithAStore(history, first, title)) {
      yield `${describe(call)} was accepted, and is not on ${model.name}`;
    }
  }
}
