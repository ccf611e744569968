import fc from "fast-check";
import { expect, test } from "vitest";
import { BUS_ACTOR } from "../../packages/base/core/board/actor.ts";
import { commit } from "../../packages/base/core/board/commit.ts";
import { runWhatIsDue } from "../../packages/base/core/board/deadlines.ts";
import { dismiss, followClaim } from "../../packages/base/core/board/ends.ts";
import { enter } from "../../packages/base/core/board/moves.ts";
import { add } from "../../packages/base/core/board/planning.ts";
import { Project } from "../../packages/base/core/board/project.ts";
import { cap } from "../../packages/base/core/board/settings.ts";
import { BoardStep } from "../../packages/base/core/board/step.ts";
import { join, leaseNext, serveWaits } from "../../packages/base/core/board/wait-list.ts";
import { giveBack, held, submit } from "../../packages/base/core/board/work.ts";
import { Step } from "../../packages/base/core/claims/step.ts";
import { ClaimTable } from "../../packages/base/core/claims/table.ts";

/** A project with nothing under it but a map. */
function inMemory() {
  const [tasks, claims] = [new Map(), new ClaimTable()];
  const record = {
    key: "AG",
    name: null,
    paused: false,
    shared: false,
    cap: null,
    groupCaps: [],
    lastNumber: 0,
  };
  const project = new Project(record, {
    get: (number) => tasks.get(number),
    isOpen: () => true,
    withUniqueKey: () => undefined,
    inSprint: () => [],
  });
  const decide = (now: number, thread: string | null, rule: (step: BoardStep) => unknown) => {
    const step = new BoardStep(project, new Step(claims, now), { ...BUS_ACTOR, address: thread });
    rule(step);
    commit(step);
    for (const [number, { after }] of step.tasks) tasks.set(number, after);
    return step;
  };
  return { project, claims, decide };
}

test("a request and a time yield the records, events and notices of a task's whole life", () => {
  const { project, claims, decide } = inMemory();
  const serve = (step: BoardStep) => serveWaits(step, () => 0);
  const wanted = { address: "w", capabilities: [], labels: [], ttlMs: 60_000 };
  decide(0, "w", (step) => join(step, wanted, 600_000));
  decide(0, null, (step) => add(step, { title: "work", delay: "5s" }));
  expect(decide(0, null, serve).events).toEqual([]);
  expect(project.deadlines.next()).toBe(5_000);
  expect(decide(5_000, null, runWhatIsDue).mayHaveWork).toBe(true);

  const served = decide(5_000, null, serve);
  expect(served.events.map(({ type, by }) => [type, by])).toEqual([
    ["leased", "w"],
    ["wait.ended", "w"],
  ]);
  expect(served.records).toEqual([{ table: "wait", address: "w", value: null }]);
  expect(served.claims.events).toMatchObject([{ type: "granted", holding: { owner: "w" } }]);
  expect(claims.live("task:AG-1")).toMatchObject({ owner: "w", expiresAt: 65_000 });

  const done = decide(6_000, "w", (step) => submit(step, held(step, 1), "done", { key: "AG-1" }));
  expect(done.claims.events).toMatchObject([{ type: "ended", cause: "released" }]);
  expect(done.get(1)).toMatchObject({ state: "done", worker: "w", holder: undefined });
});

test.each([
  ["only work in progress is held", {}],
  ["a task's holder is the owner of its claim", { holder: "w" }],
])("a rule that breaks an invariant is stopped: %s", (invariant, patch) => {
  const { decide } = inMemory();
  decide(0, null, (step) => add(step, { title: "work" }));
  expect(() => decide(0, null, (step) => enter(step, 1, "in_progress", patch))).toThrow(invariant);
});

const request = (address: string, more: object = {}) => ({
  address,
  capabilities: [],
  labels: [],
  ttlMs: 60_000,
  ...more,
});

test("a waiter that cannot be reached is passed over, and keeps its place", () => {
  const { claims, decide } = inMemory();
  for (const thread of ["away", "a", "b"])
    decide(0, thread, (step) => join(step, request(thread), 600_000));
  const holderWith = (isAway: boolean) => {
    const { lastNumber } = decide(0, null, (step) => add(step, { title: "work" }));
    decide(0, null, (step) =>
      serveWaits(step, (thread) => (isAway && thread === "away" ? undefined : 0)),
    );
    return claims.live(`task:AG-${lastNumber}`)?.owner;
  };
  expect([holderWith(true), holderWith(false), holderWith(false)]).toEqual(["a", "away", "b"]);
});

test.each([
  [undefined, undefined],
  [1_001, undefined],
  [1_000, 1],
])("a lease from 1000 whose holder is reachable since %s costs %s attempts", (since, failures) => {
  const { decide } = inMemory();
  decide(0, null, (step) => add(step, { title: "work" }));
  decide(1_000, "w", (step) => leaseNext(step, request("w"), 1));
  const after = decide(61_000, null, (step) =>
    followClaim(step, step.claims.events[0], () => since),
  );
  expect([after.get(1).state, after.get(1).failures]).toEqual(["ready", failures]);
});

test("dismissing threads ends their leases, waits and assignments, and no other's", () => {
  const { project, claims, decide } = inMemory();
  for (const thread of ["near", "far"]) {
    decide(0, "boss", (step) => add(step, { title: "work", assignee: thread }));
    decide(0, thread, (step) => leaseNext(step, request(thread), 1));
    decide(0, thread, (step) => join(step, request(thread), 600_000));
  }
  const step = decide(0, null, (step) => dismiss(step, (thread) => thread === "far"));
  expect(step.claims.events).toMatchObject([{ cause: "unshared" }, { cause: "unshared" }]);
  expect(step.notices).toMatchObject([{ to: "boss", type: "unassigned", by: "far" }]);
  expect([claims.of("far"), claims.of("near").length]).toEqual([[], 2]);
  expect([[...project.waits.keys()], project.assignees(), [...project.leased.keys()]]).toEqual([
    ["near"],
    ["near"],
    [1],
  ]);
});

test("serving leaves no waiter that a task suits, though it remembers what did not", () => {
  const some = (...names: string[]) => fc.subarray(names);
  const group = fc.constantFrom(undefined, "g", "h");
  const act = fc.oneof(
    fc.record({ title: fc.constant("t"), labels: some("a", "b"), requires: some("x"), group }),
    fc.record({ waits: fc.nat(5), labels: some("a", "b"), capabilities: some("x") }),
    fc.record({ ends: fc.nat(9), isDone: fc.boolean() }),
    fc.record({ most: fc.integer({ min: 1, max: 2 }), group: fc.constantFrom("g", "h") }),
  );
  const property = fc.property(fc.array(act, { minLength: 60, maxLength: 80 }), (acts) => {
    const { project, decide } = inMemory();
    decide(0, null, (step) => cap(step, { most: 1, group: "g" }));
    for (const one of acts) {
      if ("title" in one) decide(0, null, (step) => add(step, one));
      else if ("most" in one) decide(0, null, (step) => cap(step, one));
      else if ("waits" in one)
        decide(0, null, (step) => join(step, request(`w${one.waits}`, one), 1_000));
      else {
        const task = [...project.leased.values()][one.ends % project.leased.size];
        if (task && one.isDone) decide(0, null, (step) => submit(step, task, "done", { key: "" }));
        else if (task) decide(0, null, (step) => giveBack(step, task.number, undefined));
      }
      decide(0, null, (step) => serveWaits(step, () => 0));
      for (const wait of project.waits.values()) {
        decide(0, null, (step) => expect(leaseNext(step, { ...wait, ttlMs: 1 }, 1)).toEqual([]));
      }
    }
  });
  fc.assert(property, { seed: 15, numRuns: 60 });
});

test("a new task is compared once with each waiter, however many queues there are", () => {
  const { decide } = inMemory();
  let compared = 0;
  const capabilities = Object.assign([], { includes: () => ++compared < 0 });
  const addFor = (label: string) =>
    decide(0, null, (step) => add(step, { title: "t", requires: ["gpu"], labels: [label] }));
  for (let n = 0; n < 20; n++)
    decide(0, null, (step) => join(step, request(`w${n}`, { capabilities }), 1_000));
  for (let n = 0; n < 100; n++) {
    addFor(`label-${n}`);
    decide(0, null, (step) => serveWaits(step, () => 0));
  }
  expect(compared).toBe(20 * 100);
});

test("a parent is read only when what it counts changes", () => {
  const { decide } = inMemory();
  decide(0, null, (step) => add(step, { title: "epic", kind: "epic" }));
  decide(0, null, (step) => add(step, { title: "work", parent: "AG-1" }));
  expect([...decide(0, "w", (step) => leaseNext(step, request("w"), 1)).tasks.keys()]).toEqual([2]);
  const done = decide(0, "w", (step) => submit(step, held(step, 2), "done", { key: "AG-2" }));
  expect(done.get(1).progress).toMatchObject({ total: 1, done: 1 });
});
