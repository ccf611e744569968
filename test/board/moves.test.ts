import { describe, expect, test } from "vitest";
import { resultOf } from "../simulator/history.ts";
import { openCluster, type Simulated } from "./simulated.ts";

// A share, an unshare and a healing, cut short at each moment in turn.

const AG = { project: "AG" };
/** Every moment is tried with BUS_EVERY_MOMENT=1. Otherwise each fault takes its turn at them. */
const STRIDE = process.env.BUS_EVERY_MOMENT ? 1 : 4;
const SETTLED_MS = 30_000;

type Fault = (world: Simulated, mover: Simulated["a"]) => void;
const FAULTS: Record<string, Fault> = {
  "the server is killed": (_, mover) => {
    mover.crash();
    mover.start();
  },
  "its disk fills": (_, mover) => {
    mover.disk.failures = 1;
  },
  "its link goes silent": (_, mover) => mover.uplink.cable?.silence(),
  "the relay is killed": ({ relay }) => {
    relay.crash();
    relay.start();
  },
};

/** Runs `story` with the fault after more and more events, until the move ends before it. */
async function atEachMoment(
  first: number,
  story: (world: Simulated, events: number) => Promise<boolean>,
) {
  let [tried, isOver] = [0, false];
  for (let events = first % STRIDE; !isOver; events += STRIDE, tried++) {
    const world = await openCluster(events + 1);
    isOver = await story(world, events).catch((error) => {
      throw new Error(`after ${events} events`, { cause: error });
    });
    world.close();
  }
  expect(tried * STRIDE).toBeGreaterThan(30);
}

function hasEnded(call: Promise<unknown>) {
  let ended = false;
  void call.then(() => {
    ended = true;
  });
  return () => ended;
}

/** Each server adds a task now, and again a little later. Returns the titles of those that were answered. */
async function addEverywhere({ cluster, pass }: Simulated) {
  const calls = [];
  for (const round of [1, 2]) {
    for (const machine of cluster.machines) {
      calls.push(machine.call(null, "task.add", { ...AG, title: `${machine.name}${round}` }));
    }
    await pass(1_500);
  }
  const ended = await cluster.finish(Promise.all(calls));
  return ended.filter(resultOf).map(({ input }) => input.title);
}

async function expectOnce({ titles }: Simulated, machine: Simulated["a"], wanted: unknown[]) {
  const found = await titles(machine);
  expect(found).toEqual(expect.arrayContaining(wanted));
  expect(new Set(found).size).toBe(found.length);
}

function expectNoStrayRows({ cluster }: Simulated) {
  const sql = "SELECT count(*) FROM tasks WHERE id >> 32 NOT IN (SELECT id FROM projects)";
  for (const { disk } of cluster.machines) expect(disk.db.prepare(sql).pluck().get()).toBe(0);
}

describe.each(Object.keys(FAULTS))("%s", (fault) => {
  const turn = Object.keys(FAULTS).indexOf(fault);

  test("during a share: the project is in one place, with every task, its lease and its wait", () =>
    atEachMoment(turn, async (world, events) => {
      const { a, b, c, add, call, stored, pass, heard } = world;
      await add(a, "leased");
      const { claimed } = await call(a, "t", "task.next", AG);
      await call(a, "u", "task.next", { ...AG, wait: true, labels: ["later"] });

      const sharing = a.call(null, "task.share", AG);
      const isOver = await world.runEvents(events, hasEnded(sharing));
      FAULTS[fault](world, a);
      const added = await addEverywhere(world);
      await pass(SETTLED_MS);

      const places = [stored(a), stored(b), stored(c)].map(String);
      const wasAnswered = resultOf(await sharing) !== undefined;
      if (wasAnswered || places[0] !== "AG") expect(places).toEqual(["AG@a", "AG@a", "AG@a"]);
      else expect(places).toEqual(["AG", "", ""]);
      await expectOnce(world, a, ["leased", ...added]);
      expect([...heard(a, "t"), ...heard(a, "u")]).toEqual([]);
      await call(a, "t", "task.done", { key: "AG-1", token: claimed.token });
      await world.plan(a, "add", { ...AG, title: "awaited", labels: ["later"] });
      await pass(100);
      expect(heard(a, "u")).toEqual([expect.stringContaining("GRANTED")]);
      expectNoStrayRows(world);
      return isOver;
    }));

  test("during an unshare: the project is in one place, and the taker's lease and wait go on", () =>
    atEachMoment(turn, async (world, events) => {
      const { a, b, c, add, call, plan, stored, pass, heard } = world;
      await add(a, "the taker's");
      await add(a, "another's");
      await plan(a, "share", AG);
      const { claimed } = await call(b, "t", "task.next", AG);
      await call(c, "t", "task.next", AG);
      await call(b, "u", "task.next", { ...AG, wait: true, labels: ["later"] });

      const unsharing = b.call(null, "task.unshare", AG);
      const isOver = await world.runEvents(events, hasEnded(unsharing));
      FAULTS[fault](world, b);
      const added = await addEverywhere(world);
      await pass(SETTLED_MS);

      const places = [stored(a), stored(b), stored(c)].map(String);
      if (resultOf(await unsharing) || places[1] !== "AG@a") {
        expect(places).toEqual(["", "AG", ""]);
        expect(heard(c, "t")).toEqual([expect.stringContaining("no longer shared")]);
        expect(await plan(b, "show", { key: "AG-2" })).toMatchObject({
          state: "ready",
          failures: 0,
        });
      } else expect(places).toEqual(["AG@a", "AG@a", "AG@a"]);
      await expectOnce(world, b, ["the taker's", "another's", ...added]);
      expect([...heard(b, "t"), ...heard(b, "u")]).toEqual([]);
      await call(b, "t", "task.done", { key: "AG-1", token: claimed.token });
      await plan(b, "add", { ...AG, title: "awaited", labels: ["later"] });
      await pass(100);
      expect(heard(b, "u")).toEqual([expect.stringContaining("GRANTED")]);
      expectNoStrayRows(world);
      return isOver;
    }));

  test("during a healing: the newest copy wins, with every task", () =>
    atEachMoment(turn, async (world, events) => {
      const { a, b, c, cluster, add, plan, stored, pass } = world;
      await add(a, "backed up");
      await plan(a, "share", AG);
      const backup = cluster.nats.backUp();
      await add(a, "seen by all");
      await pass(100);
      for (const machine of [a, c]) world.cutOff(machine);
      await add(b, "seen by b");
      await pass(100);
      world.cutOff(b);
      world.loseStore(events % 3 === 0 ? undefined : backup);
      for (const machine of [a, c]) machine.uplink.mend();
      await pass(SETTLED_MS);

      const epoch = () => b.disk.db.prepare("SELECT epoch FROM projects").pluck().get();
      const lost = epoch();
      b.crash();
      b.uplink.mend();
      b.start();
      const isOver = await world.runEvents(events, () => epoch() !== lost);
      FAULTS[fault](world, b);
      const added = await addEverywhere(world);
      await pass(SETTLED_MS);

      expect([stored(a), stored(b), stored(c)].map(String)).toEqual(["AG@a", "AG@a", "AG@a"]);
      await add(c, "afterwards");
      await expectOnce(world, a, ["backed up", "seen by all", "seen by b", "afterwards", ...added]);
      expectNoStrayRows(world);
      return isOver;
    }));
});

test.each(["share", "unshare"])(
  "the store is wiped during `task %s`: the project is in one place",
  (verb) =>
    atEachMoment(0, async (world, events) => {
      const { a, b, c, add, plan, stored, pass } = world;
      await add(a, "first");
      if (verb === "unshare") await plan(a, "share", AG);
      await pass(100);

      const isOver = await world.runEvents(events, hasEnded(a.call(null, `task.${verb}`, AG)));
      world.loseStore();
      const added = await addEverywhere(world);
      await pass(SETTLED_MS);

      expect(["AG@a AG@a AG@a", "AG  "]).toContain([stored(a), stored(b), stored(c)].join(" "));
      await add(a, "afterwards");
      await expectOnce(world, a, ["first", "afterwards", ...added]);
      expectNoStrayRows(world);
      return isOver;
    }),
);

test.each(["share", "unshare"])(
  "a heartbeat does not wait for the end of a long %s",
  async (verb) => {
    const world = await openCluster();
    const { a, call, plan, heard, pass } = world;
    const task = { title: "large", description: "x".repeat(19_000) };
    for (let i = 0; i < 8; i++) await plan(a, "add-many", { ...AG, tasks: Array(50).fill(task) });
    if (verb === "unshare") await plan(a, "share", AG);
    await call(a, "t", "task.next", AG);

    const isOver = hasEnded(a.call(null, `task.${verb}`, AG));
    await world.runEvents(40, isOver);
    const isAdded = hasEnded(a.call(null, "task.add", { ...AG, title: "waits" }));
    await call(a, "t", "heartbeat", { resource: "task:AG-1" });
    expect(isAdded()).toBe(false);
    for (; !isOver(); await pass(5)) await call(a, "t", "heartbeat", { resource: "task:AG-1" });
    await pass(1_000);
    expect(await call(a, "t", "claims", { mine: true })).toHaveLength(1);
    expect(heard(a, "t")).toEqual([]);
  },
);
