import assert from "node:assert/strict";
import type { Client } from "../../../packages/interfaces/client/client.ts";
import type { Worker } from "../../../packages/interfaces/client/worker.ts";
import type { Bench } from "../frame/bench.ts";
import { type Side, suite } from "../frame/suite.ts";
import { dashboardRows } from "../measure/dashboard.ts";
import { adds, drains, type QueueService } from "../measure/queues.ts";
import { forMs, IN_FLIGHT, inLanes, latency, perSecond, times } from "../measure/timing.ts";
import { floors } from "../ours/floor.ts";
import { startHome, startRelay } from "../ours/servers.ts";
import { startBunqueue } from "../peers/bunqueue.ts";
import { checkJob } from "../peers/job-queue.ts";
import { startRedis } from "../peers/redis.ts";

const BATCH = 1_000;
const MATCHES = 20;

let projects = 0;

type Scope = "local" | "shared";

const NAMES = {
  local: "bus board (16 to a request; synced before it answers; indexed for search later)",
  shared: "bus shared board (16 to a request; synced at the relay; until the copy has caught up)",
};

async function finishAll(client: Client, project: string) {
  await inLanes(4 * IN_FLIGHT, times(4 * IN_FLIGHT), async () => {
    let task = (await client.call("task.next", { project })).claimed;
    while (task) task = (await client.call("task.done", { key: task.key, next: true })).claimed;
  });
}

/** One `task.add` for each task, and the client's own worker. */
function boardQueue(client: Client, scope: Scope = "local"): QueueService {
  return {
    name: NAMES[scope],
    async open() {
      const project = `P${++projects}`;
      await client.call("task.project.add", { project });
      if (scope === "shared") await client.call("task.share", { project });
      let worker: Worker | undefined;
      return {
        add: (text) => client.call("task.add", { project, title: "job", payload: { text } }),
        consume(onDone, onError) {
          const options = { concurrency: IN_FLIGHT, onDone, onError };
          worker = client.work(project, ({ payload }) => checkJob({ data: payload }), options);
          worker.stopped.catch(onError);
        },
        // A read first catches the copy up.
        settle: async () => scope === "shared" && client.call("task.show", { key: `${project}-1` }),
        async close() {
          await worker?.stop();
          // The relay has room for only so many open tasks.
          if (scope === "shared") await finishAll(client, project);
          // Indexing waits for a quiet moment, which must not be the next side's sample.
          await client.call("task.search", { query: "nothing" });
        },
      };
    },
  };
}

/** The work that the board puts off until it is quiet or searched, which no peer does at all. */
function indexing(bench: Bench, client: Client): Side {
  const board = boardQueue(client);
  return {
    name: "bus board: the later indexing alone, which is not in its figure",
    async measure(ms) {
      const queue = await board.open();
      const count = await inLanes(IN_FLIGHT, forMs(ms / 2), (lane) =>
        queue.add(bench.inputs.text(), lane),
      );
      return perSecond(() => queue.close().then(() => count));
    },
  };
}

const queues = suite({
  start: async (bench) => ({
    client: (await startHome(bench)).client,
    floor: await floors(bench, {}, false),
    ...(await startRedis(bench)),
    bunqueue: await startBunqueue(bench),
  }),
  rows: (["adds", "drains"] as const).map((kind) => ({
    name: kind === "adds" ? "task add" : "task drain",
    unit: "tasks/s",
    atLeast: 2,
    sides: ({ client, floor, bullMq, bullMqInBulk, bunqueue }, bench) => ({
      ours: { adds, drains }[kind](bench, boardQueue(client)),
      baselines: [{ adds, drains }[kind](bench, bullMq)],
      beside: [
        ...(kind === "adds" ? [adds(bench, bullMqInBulk)] : []),
        bunqueue[kind],
        indexing(bench, client),
        floor.tasks,
      ],
    }),
  })),
});

const sharedQueues = suite({
  start: async (bench) => ({
    client: (await startHome(bench, { relay: await startRelay(bench) })).client,
    floor: await floors(bench, {}, true),
    ...(await startRedis(bench)),
  }),
  rows: (["adds", "drains"] as const).map((kind) => ({
    name: kind === "adds" ? "shared task add" : "shared task drain",
    unit: "tasks/s",
    atLeast: 2,
    sides: ({ client, floor, bullMq, bullMqInBulk }, bench) => ({
      ours: { adds, drains }[kind](bench, boardQueue(client, "shared")),
      baselines: [{ adds, drains }[kind](bench, bullMq)],
      beside: [...(kind === "adds" ? [adds(bench, bullMqInBulk)] : []), floor.tasks],
    }),
  })),
});

/** Finished tasks, all with the word "routine" and a few with "needle", and then a few open ones. */
async function boardWith(bench: Bench, finished: number) {
  const { client, env } = await startHome(bench);
  const project = "AG";
  await client.call("task.project.add", { project });
  let count = 0;
  const plan = (size: number, titleOf: () => string) => {
    const tasks = Array.from({ length: size }, () => ({ title: titleOf() }));
    return client.call("task.add-many", { project, tasks });
  };
  const title = () =>
    `routine ${++count % (finished / MATCHES) === 0 ? "needle" : "hay"} ${bench.inputs.word(8)}`;
  await inLanes(1, times(finished / BATCH), () => plan(BATCH, title));
  await finishAll(client, project);
  await plan(MATCHES, () => "routine, and open");
  assert.equal((await client.call("task.project.list"))[0].counts.done, finished);
  await client.call("task.search", { query: "needle" });
  return { client, env, name: `with ${finished.toLocaleString("en-US")}` };
}

type Board = Awaited<ReturnType<typeof boardWith>>;

const search =
  (query: string) =>
  ({ client, name }: Board) =>
    latency(name, async () =>
      assert.equal((await client.call("task.search", { query })).tasks.length, MATCHES),
    );

const verbs = {
  "task next": ({ client, name }: Board) =>
    latency(
      name,
      () => client.call("task.next", { project: "AG" }),
      ({ claimed }) => client.call("task.release", { key: claimed.key }),
    ),
  "task search for a rare word": search("needle"),
  "task search for a common word among open tasks": search("routine is:actionable"),
};

const growth = suite({
  limitMs: 900_000,
  start: async (bench) => ({
    small: await boardWith(bench, 10_000),
    large: await boardWith(bench, bench.quick ? 50_000 : 1_000_000),
  }),
  rows: [
    ...Object.entries(verbs).map(([verb, side]) => ({
      name: `${verb}, with 1,000,000 finished tasks against 10,000`,
      unit: "ms",
      atMost: 1.5,
      sides: ({ large, small }) => ({ ours: side(large), baselines: [side(small)] }),
    })),
    ...dashboardRows("1,000,000 finished tasks against 10,000"),
  ],
});

export default [queues, sharedQueues, growth];
