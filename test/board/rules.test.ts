import { expect, test } from "vitest";
import { BUS_ACTOR } from "../../packages/base/core/board/actor.ts";
import { commit } from "../../packages/base/core/board/commit.ts";
import { runWhatIsDue } from "../../packages/base/core/board/deadlines.ts";
import { enter } from "../../packages/base/core/board/moves.ts";
import { add } from "../../packages/base/core/board/planning.ts";
import { Project } from "../../packages/base/core/board/project.ts";
import { BoardStep } from "../../packages/base/core/board/step.ts";
import { join, serveWaits } from "../../packages/base/core/board/wait-list.ts";
import { held, submit } from "../../packages/base/core/board/work.ts";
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
