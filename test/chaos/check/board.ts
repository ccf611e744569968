import { isDeepStrictEqual } from "node:util";
import {
  type Call,
  type Entry,
  groupBy,
  type Take,
  type Task,
  type Violation,
} from "../history.ts";
import { ROUNDING_MS } from "./attempts.ts";
import { recordsOver } from "./timeline.ts";

type Found = Generator<Violation>;

/** The key of a task that was lost with the store may be given to another. */
const idOf = ({ key, title }: Task) => `${key} (${title})`;
const leaseOf = (of: { thread: string; token?: number }) => `${of.thread} ${of.token}`;

function all<Type extends Entry["type"]>(history: Entry[], type: Type) {
  return history.filter((entry): entry is Extract<Entry, { type: Type }> => entry.type === type);
}

export function* checkBoard(history: Entry[]): Found {
  for (const check of [oneWorker, presentLeaseOnly, oneResult, noTaskLost, copiesAgree])
    yield* check(history);
}

/** When the store was replaced during a call, or at any time after it. */
function lossesSince(history: Entry[]) {
  const losses = all(history, "fault").flatMap((one) => (one.replacesStore ? one.struck : []));
  return (call: Call) => losses.filter(({ end }) => call.start < end);
}

/** The relay's memory of first answers goes with its store, so a repeat may then run again. */
function spansLossIn(history: Entry[]) {
  const since = lossesSince(history);
  return (call: Call) => since(call).some(({ start }) => start < call.end);
}

/**
 * The store was replaced after this change, before `noticedAt`, and before any copy is known to
 * have had the change. One that was caught up after the change's answer had it.
 */
function mayBeLostIn(history: Entry[]) {
  const since = lossesSince(history);
  const lastCatchUpBefore = recordsOver(
    all(history, "catch-up"),
    ({ end }) => end,
    ({ start }) => start,
  );
  return (change: Call, noticedAt = Infinity) =>
    since(change).some(
      ({ start }) => start < noticedAt && (lastCatchUpBefore(start)?.start ?? 0) <= change.end,
    );
}

/** A worker holds a task from the answer until it submits, is told of a loss, or the ttl has passed. */
function* oneWorker(history: Entry[]): Found {
  const submits = groupBy(all(history, "submit"), leaseOf);
  const notices = groupBy(all(history, "notice"), leaseOf);
  const endOf = (take: Take) =>
    Math.min(
      take.start + take.ttlMs - ROUNDING_MS,
      ...(submits.get(leaseOf(take)) ?? []).map(({ start }) => start),
      ...(notices.get(leaseOf(take)) ?? []).flatMap(({ news, at }) =>
        news === "GRANTED" ? [] : at,
      ),
    );
  for (const [task, takes] of groupBy(all(history, "take"), idOf)) {
    const held = takes.filter((take) => take.end < endOf(take)).sort((a, b) => a.end - b.end);
    for (const [index, later] of held.entries()) {
      const rival = held
        .slice(0, index)
        .find((earlier) => earlier.thread !== later.thread && endOf(earlier) > later.end);
      if (!rival) continue;
      const what = `${rival.thread} and ${later.thread} both held ${task}`;
      yield { guarantee: "One worker", what, evidence: [rival, later] };
    }
  }
}

function* presentLeaseOnly(history: Entry[]): Found {
  const takes = groupBy(all(history, "take"), idOf);
  for (const submit of all(history, "submit").filter(({ result }) => result === "accepted")) {
    const task = idOf(submit);
    const newer = takes
      .get(task)
      ?.find(({ token, end }) => token > submit.token && end < submit.start);
    if (!newer) continue;
    const what = `${submit.thread} ended ${task} with a lease that was over`;
    yield { guarantee: "One worker", what, evidence: [newer, submit] };
  }
}

/** An accepted result is the task's last word, and the result that stands was not refused. */
function* oneResult(history: Entry[]): Found {
  const [mayBeLost, spansLoss] = [mayBeLostIn(history), spansLossIn(history)];
  const results = groupBy(
    all(history, "submit").filter(({ verb }) => verb === "done"),
    idOf,
  );
  const takes = groupBy(all(history, "take"), idOf);
  const outcomes = new Map(all(history, "copy")[0]?.tasks.map((task) => [idOf(task), task]));
  const broken = (what: string, ...evidence: unknown[]) => ({
    guarantee: "One result",
    what,
    evidence,
  });

  for (const [task, submitted] of results) {
    const accepted = submitted.filter(({ result }) => result === "accepted");
    const outcome = outcomes.get(task);
    for (const first of accepted) {
      const second = accepted.find(({ token }) => token > first.token);
      const twin = accepted.find((other) => other !== first && other.token === first.token);
      const again = takes.get(task)?.find(({ token }) => token > first.token);
      if (twin || (second && !mayBeLost(first, second.end))) {
        yield broken(`two results of ${task} were accepted`, first, twin ?? second);
      } else if (again && !mayBeLost(first, again.end)) {
        yield broken(`${task} had a later lease than that of its result`, first, again);
      } else if (outcome && outcome.value !== first.value && !mayBeLost(first)) {
        yield broken(`${task} does not have the result that was accepted`, first, outcome);
      }
    }
  }

  for (const [task, outcome] of outcomes) {
    if (outcome.state !== "done") continue;
    const source = results.get(task)?.find(({ value }) => value === outcome.value);
    if (source && (source.result !== "refused" || spansLoss(source))) continue;
    yield broken(`${task} has a result that was not accepted`, source, outcome);
  }
}

/** Once the faults have stopped, whatever was answered as added is there once, and all that is there is done. */
function* noTaskLost(history: Entry[]): Found {
  const [mayBeLost, spansLoss] = [mayBeLostIn(history), spansLossIn(history)];
  const guarantee = "No task lost";
  const outcomes = all(history, "copy")[0]?.tasks ?? [];
  const kept = new Set(outcomes.map(idOf));
  const byTitle = groupBy(outcomes, ({ title }) => title);
  for (const add of all(history, "add")) {
    const made = byTitle.get(add.title) ?? [];
    if (made.length > 1 && !spansLoss(add)) {
      yield { guarantee, what: "one add made two tasks", evidence: [add, ...made] };
    }
    if (add.result === "refused") yield { guarantee, what: "an add was refused", evidence: [add] };
    if (add.result !== "added" || kept.has(idOf(add)) || mayBeLost(add)) continue;
    yield { guarantee, what: `${idOf(add)} was added, and is gone`, evidence: [add] };
  }
  for (const outcome of outcomes.filter(({ state }) => state !== "done")) {
    yield { guarantee, what: `${idOf(outcome)} was left ${outcome.state}`, evidence: [outcome] };
  }
}

function* copiesAgree(history: Entry[]): Found {
  const [first, ...others] = all(history, "copy");
  for (const { server, tasks } of others) {
    const longer = tasks.length > first.tasks.length ? tasks : first.tasks;
    const at = longer.findIndex((_, i) => !isDeepStrictEqual(first.tasks[i], tasks[i]));
    if (at < 0) continue;
    const what = `the copies of ${first.server} and ${server} differ`;
    yield { guarantee: "No task lost", what, evidence: [first.tasks[at], tasks[at]] };
  }
}
