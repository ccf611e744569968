import fc from "fast-check";
import { expect, test } from "vitest";
import { PRIORITIES, TASK_STATES } from "../../packages/base/core/board/task.ts";
import { openBoard } from "./in-process.ts";

const ROUNDS = 250;
const project = "AG";
const keysOf = (tasks) => tasks.map(({ key }) => key);
const pick = (items, n) => items[n % items.length];
const workerOf = (n) => `worker-${n % 2}`;

/** Random calls on the tasks as they last were. Many are refused, which is part of the test. */
function callsOn({ task, plan, call, exchange }, tasks) {
  const any = (n) => pick(tasks.slice(-20), n) ?? { key: "AG-1", revision: 1 };
  const leased = tasks.filter(({ lease }) => lease);
  const asHolder = (n, verb, input = {}) => {
    const { key, lease } = pick(leased, n) ?? any(n);
    return task(lease?.holder ?? "nobody", verb, { key, ...input });
  };
  const fields = (n, m) =>
    pick(
      [
        { priority: pick(PRIORITIES, m) },
        { labels: [`label-${m % 3}`] },
        { group: "capped" },
        { delay: "20s" },
        { parent: any(m).key },
        { title: `renamed ${m}` },
      ],
      n,
    );
  // `call` keeps an add until the next tick, when the burst's transaction may be over.
  const add = (more) =>
    exchange(null, "task.add", { project, title: "work", backoff: "5s", ...more });
  const next = (n) => task(workerOf(n), "next", { project, ttl: "40s" });
  return [
    () => add({}),
    (n, m) => add(fields(n, m)),
    (n) => add({ blocked_by: [any(n).key] }),
    (n) => add({ when: `${any(n).key}=1` }),
    next,
    next,
    (n) => task(workerOf(n), "next", { project, wait: true, max_wait: "10s", ttl: "40s" }),
    (n, m) => task(workerOf(m), "take", { key: any(n).key, ttl: "50s" }),
    (n, m) => asHolder(n, "done", { result: m % 2, evidence: "shown", next: m % 3 === 0 }),
    (n) => {
      const own = leased.filter(({ lease }) => lease.holder === workerOf(n));
      const many = { project, tasks: own.map(({ key }) => ({ key })), next: true, ttl: "40s" };
      return task(workerOf(n), "done-many", many);
    },
    (n, m) => asHolder(n, pick(["release", "block", "fail"], m), { reason: "because" }),
    (n) => asHolder(n, "review", { result: n }),
    (n) => call("boss", "release", { resource: `task:${any(n).key}`, force: true, reason: "no" }),
    (n, m) => {
      const { key, revision } = any(n);
      return plan("edit", { key, expected_revision: revision, ...fields(m, n) });
    },
    (n) => plan("move", { key: any(n).key, state: "ready" }),
    (n, m) => plan("move", { key: any(n).key, state: pick(TASK_STATES, m) }),
    (n, m) =>
      plan("assign", { key: any(n).key, ...(m % 3 ? { nobody: true } : { to: workerOf(m) }) }),
    (n, m) => plan("link", { key: any(n).key, type: "blocks", other: any(m).key }),
    (n) => plan("comment", { key: any(n).key, text: "remarked" }),
    (n) => plan("list", { project, states: [pick(TASK_STATES, n)] }),
  ];
}

async function readAll({ plan, show }) {
  const [{ counts }] = await plan("project.list");
  const length = Object.values<number>(counts).reduce((sum, count) => sum + count);
  const tasks = await Promise.all(Array.from({ length }, (_, at) => show(`AG-${at + 1}`)));
  for (const state of TASK_STATES) {
    expect(tasks.filter((task) => task.state === state)).toHaveLength(counts[state]);
  }
  for (const { state, lease } of tasks) expect(lease !== null).toBe(state === "in_progress");
  expect(tasks.filter(({ lease, group }) => lease && group).length).toBeLessThanOrEqual(2);
  return tasks;
}

async function expectAllFound({ plan }, tasks) {
  const keysWhere = (matches) => keysOf(tasks.filter(matches));
  const search = async (query) => keysOf((await plan("search", { query, n: 200 })).tasks).sort();
  for (const state of TASK_STATES) {
    const keys = keysWhere((task) => task.state === state);
    expect(keysOf((await plan("list", { project, states: [state], n: 200 })).tasks)).toEqual(keys);
    expect(await search(`state:${state}`)).toEqual(keys.sort());
  }
  const closed = { project, states: ["done", "cancelled"], newest: true, n: 5 };
  expect(keysOf((await plan("list", closed)).tasks)).toEqual(
    keysWhere(({ state }) => closed.states.includes(state))
      .reverse()
      .slice(0, 5),
  );
  expect(await search("is:actionable")).toEqual(keysWhere((task) => task.actionable).sort());
  expect(await search("remarked")).toEqual(keysWhere((task) => task.comment_count).sort());
}

async function expectBestIsNext({ next }, tasks) {
  const isFull = tasks.filter(({ lease, group }) => lease && group).length >= 2;
  const [best] = tasks
    .filter(({ actionable, assignee, group }) => actionable && !assignee && !(group && isFull))
    .sort((a, b) => PRIORITIES.indexOf(a.priority) - PRIORITIES.indexOf(b.priority));
  expect((await next("checker", { ttl: "20s" }))?.key).toBe(best?.key);
}

test.each([1, 2])(
  "any calls, restarts and lost commits leave one truth (seed %i)",
  async (seed) => {
    const board = await openBoard();
    await board.plan("cap", { project, group: "capped", most: 2 });
    const number = fc.nat(9_999);
    const burst = fc.array(fc.tuple(number, number, number), { minLength: 1, maxLength: 6 });
    const script = fc.sample(fc.noBias(fc.tuple(burst, fc.nat(11))), { seed, numRuns: ROUNDS });

    let tasks = [];
    for (const [calls, then] of script) {
      const known = callsOn(board, tasks);
      // Nothing is awaited between them, so they share a transaction.
      const answers = Promise.allSettled(calls.map(([which, n, m]) => pick(known, which)(n, m)));
      if (then === 0) board.failCommit();
      await answers;
      const before = tasks;
      tasks = await readAll(board);
      if (then === 0) expect(tasks).toEqual(before);
      if (then === 1) {
        board.restart();
        expect(await readAll(board)).toEqual(tasks);
      }
      if (then === 2) await expectAllFound(board, tasks);
      if (then === 3 || then === 4) await expectBestIsNext(board, tasks);
      if (then === 5) await board.pass(15_000);
      if (then >= 3 && then <= 5) tasks = await readAll(board);
    }
    await expectAllFound(board, tasks);
    expect(new Set(tasks.map(({ state }) => state)).size).toBeGreaterThan(3);
  },
);
