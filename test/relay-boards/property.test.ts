import { expect, test } from "vitest";
import { isClosed, TASK_STATES, type Task } from "../../packages/base/core/board/task.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { recover } from "../../relay/journal/recover.ts";
import type { Random } from "../simulator/world/random.ts";
import { asJson, type BoardClient, PROJECT, Stage } from "./stage.ts";

// Random verbs on a relay that archives and evicts after nearly every step. The bus's own steps
// cannot recall a task, so one that they missed would stop the board.

const SEEDS = Number(process.env.BUS_FUZZ_SEEDS ?? 4);
const ROUNDS = 400;

function verbsOn(clients: BoardClient[], random: Random) {
  const tasks = [...clients[0].tasks.values()];
  const keyWhere = (picks: (task: Task) => unknown) =>
    `AG-${random.pick(tasks.filter(picks).slice(-12))?.number ?? 1}`;
  const [open, closed] = [() => keyWhere((task) => !isClosed(task)), () => keyWhere(isClosed)];
  const any = () => `AG-${1 + random.below(tasks.length + 1)}`;
  const some = () => random.pick([open, closed, any])();
  const client = random.pick(clients);
  const run = (verb: string, input = {}) => client.run(random.pick(["t", "u"]), verb, input);
  const add = (more = {}) =>
    run("add", { title: "work", backoff: "2s", attempts: 1 + random.below(2), ...more });
  const asHolder = (verb: string, input = {}) => {
    const task = random.pick(tasks.filter(({ holder }) => holder));
    if (!task) return run("next", { ttl: "8s" });
    const [thread, server] = task.holder.split("@");
    const own = clients.find((one) => one.server === server);
    return own.run(thread, verb, { key: `AG-${task.number}`, ...input });
  };
  const step = (name: string, more = {}) => ({
    name,
    title: name,
    attempts: 1,
    priority: "high",
    ...more,
  });
  const sprint = () => `sprint-${random.below(6)}`;
  return [
    () => add(),
    () => add({ blocked_by: [some(), some()] }),
    () => add({ when: `${some()}=1`, delay: random.pick(["3s", undefined]) }),
    () => add({ parent: some(), estimate: 2 }),
    () => add({ kind: "epic" }),
    () => add({ unique_key: `key-${random.below(8)}` }),
    () =>
      run("add-many", {
        tasks: [
          step("a", { blocked_by: random.pick([[some()], undefined]) }),
          step("b", random.pick([{ when: "a=1" }, { when: `${open()}=1` }, { blocked_by: ["a"] }])),
          step("c", { blocked_by: ["b"] }),
          step("undo", { compensates: "a" }),
        ],
      }),
    () => run("next", { ttl: "8s" }),
    () => run("next", { ttl: "4s", wait: true, max_wait: "20s" }),
    () => run("take", { key: open(), ttl: "4s" }),
    () => asHolder("done", { result: random.below(2), next: random.chance(0.5) }),
    () => asHolder("done", { result: 1 }),
    () => asHolder(random.pick(["fail", "release", "block"]), { reason: "because" }),
    () => run("move", { key: open(), state: "cancelled" }),
    () => run("move", { key: open(), state: "cancelled" }),
    () => run("move", { key: closed(), state: "ready" }),
    () => run("move", { key: any(), state: random.pick(TASK_STATES) }),
    () => run("retry", { key: keyWhere(({ state }) => state === "failed") }),
    () =>
      run(random.pick(["link", "link", "unlink"]), { key: some(), type: "blocks", other: some() }),
    () => {
      const task = random.pick(tasks) ?? { number: 1, revision: 1 };
      const change = random.pick([{ delay: "9s" }, { estimate: 3 }, { parent: some() }]);
      return run("edit", { key: `AG-${task.number}`, expected_revision: task.revision, ...change });
    },
    () => run("comment", { key: some(), text: "remarked" }),
    () => run("assign", { key: some(), to: "t" }),
    () => client.ask({ op: "leave", thread: "t", cause: "exited" }),
    () => run(random.pick(["sprint.add", "sprint.add", "sprint.complete"]), { name: sprint() }),
    () => run("sprint.fill", { name: sprint(), keys: [some(), some()] }),
  ];
}

/** A blank task that had leaked into a step would have spoilt one of these counts. */
function expectCountsTrue(tasks: Map<number, Task>) {
  const all = [...tasks.values()];
  const below = ({ number }: Task): Task[] =>
    all.filter(({ parent }) => parent === number).flatMap((child) => [child, ...below(child)]);
  for (const task of all) {
    const { blockedBy = [], openBlockers = 0, progress, title } = task;
    expect(title).not.toBe("");
    expect(blockedBy.filter((number) => !isClosed(tasks.get(number)))).toHaveLength(openBlockers);
    expect(below(task)).toHaveLength(progress?.total ?? 0);
    expect(below(task).filter(({ state }) => state === "done")).toHaveLength(progress?.done ?? 0);
  }
  const keys = all.flatMap(({ uniqueKey }) => uniqueKey ?? []);
  expect(new Set(keys).size).toBe(keys.length);
}

async function expectOneTruth(stage: Stage, client: BoardClient) {
  await stage.pass(200);
  await client.pull();
  const { board, term, cluster } = stage;
  const live = asJson({ boards: board.whole(), chars: board.chars, tail: board.tailChars });
  const { buckets, current } = cluster.nats.data;
  const { slots, snapshots } = buckets.get(current);
  const store = {
    slots: cluster.nats.slots,
    read: async (slot) => slots.get(slot)?.[0] ?? null,
    newestSnapshot: async () => snapshots[0] ?? null,
  };
  const { state } = await recover(store, systemClock);
  const again = state.board(board.id);
  // A timer may have rung since the last commit, or since the pull.
  if (again.header.seq !== board.header.seq || client.entries.length !== board.header.seq) return 0;
  if (again.memory.tasks.size !== board.memory.tasks.size) return 0;

  expect(asJson({ boards: again.whole(), chars: again.chars, tail: again.tailChars })).toEqual(
    live,
  );
  for (const task of client.tasks.values()) {
    const held = board.memory.tasks.get(task.number);
    if (held || !isClosed(task)) expect(asJson(held)).toEqual(asJson(task));
    expect(term.state.claims.live(`task:AG-${task.number}@ann`)?.owner).toBe(task.holder);
  }
  expect([...board.project.waits.keys()].sort()).toEqual(
    [...term.state.claims.waitersByKey.get(`tasks:${PROJECT}`)].map(({ owner }) => owner).sort(),
  );
  expectCountsTrue(client.tasks);
  return 1;
}

test.each(Array.from({ length: SEEDS }, (_, index) => index + 1))(
  "timers never miss an evicted task, and replay gives the same board (seed %i)",
  async (seed) => {
    const stage = await Stage.open({ batchBytes: 700 }, seed);
    const { random } = stage.cluster.scheduler;
    const clients = [await stage.connect("ann"), await stage.connect("bob")];
    const [ann] = clients;
    await ann.share();
    const schedule = { name: "often", cron: "* * * * *", title: "chore", skip_if_open: true };
    await ann.run("t", "schedule.add", schedule);

    let compared = 0;
    for (let round = 1; round <= ROUNDS; round++) {
      await ann.pull();
      const refusal = await random
        .pick(verbsOn(clients, random))()
        .then(
          () => undefined,
          (error) => error,
        );
      if (refusal) expect(refusal.code ?? "internal", refusal.message).not.toBe("internal");
      if (random.chance(0.1)) await stage.pass(random.between(0, 20_000), ...clients);
      expect([...stage.term.boards.steps.faults.values()]).toEqual([]);
      if (round % 40 === 0) compared += await expectOneTruth(stage, ann);
      if (random.chance(0.01)) await stage.restart(...clients);
    }

    // The run was worth making.
    const types = new Set(ann.entries.flatMap(({ events }) => events.map(({ type }) => type)));
    expect([...types]).toEqual(expect.arrayContaining(["due", "skipped", "done", "failed"]));
    expect(stage.board.memory.tasks.size).toBeLessThan(ann.tasks.size);
    expect(ann.misses).toBeGreaterThan(0);
    expect(compared).toBeGreaterThan(5);
  },
);
