import { expect, test } from "vitest";
import { MINUTE } from "../../packages/base/core/index.ts";
import { times } from "../guards/frames.ts";
import { PROJECT, projectRecord, Stage, taskOf } from "./stage.ts";

async function open(shape = {}) {
  const stage = await Stage.open({ batchBytes: 2_000, ...shape });
  const ann = await stage.connect("ann");
  return { stage, ann };
}

const named = (stage: Stage) => stage.board.segments.map(({ name }) => name).sort();

test("closed tasks leave memory, and a verb is told of all that it misses at once", async () => {
  const { stage, ann } = await open();
  await ann.share(times(50, (i) => taskOf(i + 1, { state: "done" })));
  await ann.churn();
  expect(stage.board.memory.tasks.has(1)).toBe(false);
  const { seq } = stage.board.header;

  const input = { title: "last", blocked_by: times(50, (i) => `AG-${i + 1}`) };
  const missing = { result: "missing", tasks: times(50, (i) => i + 1), uniqueKeys: false };
  expect(await ann.ask(ann.request("t", "add", input))).toEqual(missing);
  expect(stage.board.header.seq).toBe(seq);
  await ann.run("t", "add", input);
  await ann.churn();
  expect((await ann.run("t", "next")).claimed.inputs).toHaveLength(50);
  await expect(ann.run("t", "retry", { key: "AG-999" })).rejects.toThrow("there is no task");
});

test("a recall is taken only from a copy that has seen the task's last change", async () => {
  const { stage, ann } = await open();
  await ann.share([taskOf(1, { state: "cancelled" })]);
  const old = { project: PROJECT, tasks: [await ann.task(1)], epoch: ann.epoch, seq: 1 };
  await ann.run("t", "comment", { key: "AG-1", text: "later" });
  await ann.churn();
  expect(await ann.ask({ op: "recall", ...old })).toEqual({ accepted: false });
  const fresh = { ...old, tasks: [await ann.task(1)], seq: ann.entries.length };
  expect(await ann.ask({ op: "recall", ...fresh, epoch: "other" })).toEqual({ accepted: false });
  await expect(ann.ask({ op: "recall", ...fresh, tasks: [taskOf(1)] })).rejects.toThrow("not one");
  expect(await ann.ask({ op: "recall", ...fresh })).toEqual({ accepted: true });

  // It is spared for the verb that asked for it, and no longer.
  await ann.churn();
  expect(stage.board.memory.tasks.get(1)).toMatchObject({ comments: 1 });
  await stage.pass(MINUTE + 10_000);
  expect(stage.board.memory.tasks.has(1)).toBe(false);
});

test("a unique key outlasts its task's place in memory, and its pruning", async () => {
  const { ann } = await open();
  const prunedKeys = [{ uniqueKey: "pruned", number: 1, state: "done", revision: 3 }];
  const tasks = [taskOf(2, { state: "done", uniqueKey: "evicted" })];
  await ann.upload([{ records: [projectRecord(2)], tasks, prunedKeys }]);
  await ann.pull();
  const stale = { epoch: ann.epoch, seq: 1, found: [] };
  await ann.churn();
  const add = (key, more?) =>
    ann.ask(ann.request("t", "add", { title: "x", unique_key: key }, more));
  const missing = { result: "missing", tasks: [], uniqueKeys: true };
  expect([await add("pruned"), await add("evicted", { uniqueKeys: stale })]).toEqual([
    missing,
    missing,
  ]);

  await ann.pull();
  const uniqueKeys = { ...stale, seq: ann.entries.length, found: prunedKeys };
  expect((await add("pruned", { uniqueKeys })).value).toMatchObject({
    key: "AG-1@ann",
    duplicate: true,
  });
  expect((await add("new", { uniqueKeys })).value).toMatchObject({ duplicate: false });
  expect((await add("new", { uniqueKeys })).value).toMatchObject({ duplicate: true });
  await expect(ann.run("t", "retry", { key: "AG-1" })).rejects.toThrow("there is no task");
});

test("a store that fails now and then loses no entry, and keeps no litter", async () => {
  const { stage, ann } = await open();
  const { nats } = stage.cluster;
  await ann.share();
  for (let round = 0; round < 10; round++) {
    nats.weather = { troubles: ["lost", "unanswered", "false conflict"], odds: 0.1 };
    await ann.churn(5).catch(() => {});
    nats.weather = { troubles: [], odds: 0 };
    await stage.pass(8_000);
    await stage.untilActive();
    await ann.connect();
  }
  await ann.pull();
  expect(ann.entries).toHaveLength(stage.board.header.seq);
  expect(stage.board.segments.length).toBeGreaterThan(5);
  expect(stage.stored).toEqual(named(stage));
});

test("a relay that was replaced removes none of its successor's segments", async () => {
  const { stage, ann } = await open({ relays: 2 });
  const { cluster } = stage;
  await ann.share();
  await ann.churn();
  const [old, { boards }] = [cluster.active, stage.term];
  old.freeze();
  const successor = cluster.relays.find((relay) => relay !== old);
  await cluster.scheduler.runUntil(() => successor.relay.role === "active");
  cluster.relays.splice(cluster.relays.indexOf(old), 1);
  await ann.connect();
  await ann.churn();
  const before = stage.stored;

  boards.archive.sweepSoon();
  boards.archive.wake();
  old.thaw();
  await stage.pass(8_000, ann);
  expect(old.relay.role).toBe("standby");
  expect([stage.stored, named(stage)]).toEqual([before, before]);
});

test("segments that no board names go at the next term, and with their board", async () => {
  const { stage, ann } = await open();
  await ann.share();
  await ann.churn();
  const { buckets, current } = stage.cluster.nats.data;
  buckets.get(current).segments.set("litter", Buffer.from("x"));
  const bob = await stage.connect("bob");
  await bob.ask({ op: "beginUpload", project: "B@bob", origin: "b", version: 0, healing: false });
  const chunk = { records: [projectRecord(99, "B@bob")], tasks: times(99, (i) => taskOf(i + 1)) };
  await bob.ask({ op: "upload", project: "B@bob", events: [], ...chunk });
  await stage.pass(100);
  expect(stage.stored.length).toBe(named(stage).length + 2);

  await stage.restart(ann);
  await stage.pass(100);
  expect(stage.stored).toEqual(named(stage));
  const { head } = await ann.ask({ op: "freeze", project: PROJECT });
  await ann.ask({ op: "drop", ...head });
  await stage.pass(1_000);
  expect([stage.stored, stage.term.state.boards.size]).toEqual([[], 0]);
});

test("a damaged segment fails the read of it, and nothing else", async () => {
  const { stage, ann } = await open();
  await ann.share();
  await ann.churn();
  const { buckets, current } = stage.cluster.nats.data;
  buckets.get(current).segments.set(stage.board.segments[0].name, Buffer.from("x"));
  await expect(ann.pull()).rejects.toThrow("is missing or damaged");
  expect(await ann.run("t", "add", { title: "more" })).toMatchObject({ state: "ready" });
});

test("a timer that closes a task reads no further than its closed dependant", async () => {
  const { stage, ann } = await open();
  const step = (name: string, more = {}) => ({ name, title: name, attempts: 1, ...more });
  const workflow = (second) => [step("a"), second, step("undo", { compensates: "a" })];
  await ann.share([taskOf(1, { kind: "epic" })]);
  await ann.run("t", "add-many", { tasks: workflow(step("b", { blocked_by: ["a"] })) });
  await ann.run("t", "add-many", {
    tasks: workflow(step("b", { when: "AG-3=1", parent: "AG-1" })),
  });
  for (const key of ["AG-5", "AG-6", "AG-1"])
    await ann.run("t", "move", { key, state: "cancelled" });
  await ann.churn();
  const inMemory = (number: number) => stage.board.memory.tasks.has(number);
  expect([1, 5, 6].map(inMemory)).toEqual([false, false, true]);

  // Its expiry fails the first workflow, which skips AG-3.
  await ann.run("t", "take", { key: "AG-2", ttl: "2s" });
  await stage.pass(3_000, ann);
  expect(await ann.task(6)).toMatchObject({ openBlockers: 0 });
});

test("a task that opens again brings back its blockers, which its lease will show", async () => {
  const { stage, ann } = await open();
  const closed = { state: "done", result: "found" };
  await ann.share([
    taskOf(1, { ...closed, blocks: [2] }),
    taskOf(2, { ...closed, blockedBy: [1] }),
  ]);
  await ann.churn();
  expect(stage.board.memory.tasks.has(1)).toBe(false);
  await ann.run("t", "move", { key: "AG-2", state: "ready" });
  expect((await ann.run("t", "next")).claimed.inputs).toMatchObject([{ result: "found" }]);
});

test("the closed tasks of a sprint stay while it runs, since they count towards its limit", async () => {
  const { stage, ann } = await open();
  await ann.share([taskOf(1, { state: "done" })]);
  await ann.run("t", "sprint.add", { name: "s" });
  await ann.run("t", "sprint.fill", { name: "s", keys: ["AG-1"] });
  await ann.churn();
  expect(stage.board.memory.inSprint("s")).toEqual([1]);
  await ann.run("t", "sprint.complete", { name: "s" });
  await ann.churn();
  expect(stage.board.memory.tasks.has(1)).toBe(false);
});
