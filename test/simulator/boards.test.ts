import { expect, test } from "vitest";
import { AG } from "./board-workload.ts";
import { type Input, resultOf } from "./history.ts";
import { a, b, cableOf, cluster, heardBy, pass, start, unanswered } from "./script.ts";
import type { Machine } from "./world/machine.ts";
import { rehearse } from "./world/rehearsal.ts";

// Faults of shared boards that seeds found, each as a script.

const HOUR = 3_600_000;

const task = async (machine: Machine, verb: string, input: Input = AG) =>
  resultOf(await cluster.ask(machine, "t", `task.${verb}`, input));

/** The project AG on `a`, with one task. */
async function startProject() {
  await start();
  await task(a, "project.add");
  await task(a, "add", { ...AG, title: "first", backoff: "5s" });
}

async function failFirst(machine: Machine) {
  await task(machine, "next");
  await task(machine, "fail", { key: "AG-1", reason: "broke" });
}

test("a backoff keeps its length when a server whose clock is ahead shares the project", async () => {
  await startProject();
  a.stepClock(HOUR);
  await failFirst(a);
  await task(a, "share");
  expect((await task(b, "next")).claimed).toBeNull();
  await pass(5_100);
  expect((await task(b, "next")).claimed).toMatchObject({ key: "AG-1@a" });
});

test("a task's token rises across a share, though the sharer's clock is ahead", async () => {
  await startProject();
  a.stepClock(48 * HOUR);
  const { token } = (await task(a, "next")).claimed;
  await task(a, "release", { key: "AG-1" });
  await task(a, "share");
  expect((await task(b, "next")).claimed.token).toBeGreaterThan(token);
});

test("a backoff keeps its length when a server whose clock is behind takes the project", async () => {
  await startProject();
  await task(a, "share");
  b.stepClock(-HOUR);
  await pass(10_000);
  await failFirst(b);
  await task(b, "unshare");
  expect((await task(b, "next")).claimed).toBeNull();
  await pass(5_100);
  expect((await task(b, "next")).claimed).toMatchObject({ key: "AG-1" });
});

test("a change whose answer was lost is made once, though the relay's clock gains two days", async () => {
  await startProject();
  await task(a, "share");
  const input = { ...AG, title: "once", idempotency_key: "k" };
  await unanswered(a, () => a.call("t", "task.add", input));
  cluster.relays[0].skew.offsetMs += 48 * HOUR;
  await pass(40_000);
  expect(await task(a, "add", input)).toMatchObject({ key: "AG-2" });
});

test("a change whose answer was lost is made once, though it is repeated after an unshare", async () => {
  await startProject();
  await task(a, "share");
  await task(b, "list");
  const add = { ...AG, title: "second", idempotency_key: "once" };
  await unanswered(b, () => b.call("t", "task.add", add));
  await task(b, "unshare");
  b.crash();
  b.start();
  expect(await task(b, "add", add)).toMatchObject({ key: "AG-2@a" });
  expect((await task(b, "list")).tasks.map(({ title }) => title)).toEqual(["first", "second"]);
});

test("a home that takes its name back tells its threads of the leases that stay behind", async () => {
  await startProject();
  await task(a, "share");
  await task(b, "next");
  b.crash();
  const twin = cluster.addTwin(b);
  await cluster.finish(cluster.enrol(twin, true));
  twin.crash();
  // It takes the name back before the relay could refuse it.
  b.uplink.unreachable.add(cluster.relays[0]);
  b.start();
  await pass(100);
  b.uplink.mend();
  await cluster.finish(cluster.connect(b, true));
  expect(heardBy(b, "t")).toEqual([expect.stringContaining("LOST")]);
});

test("a copy does not keep what a rehearsal on the relay's files added to its log", async () => {
  await startProject();
  await task(a, "share");
  await task(a, "schedule.add", { ...AG, name: "often", cron: "* * * * * *", title: "rehearsed" });
  await task(b, "list");
  b.uplink.unreachable.add(cluster.relays[0]);
  cableOf(b).cut();
  const files = cluster.nats.backUp();
  await task(a, "add", { ...AG, title: "live" });
  await task(a, "schedule.remove", { ...AG, name: "often" });
  await pass(2_000);
  await cluster.finish(rehearse(cluster, b, files));
  const titles = async () => (await task(b, "list")).tasks.map(({ title }) => title);
  expect(await titles()).toEqual(["first", "rehearsed"]);
  b.uplink.mend();
  await cluster.finish(cluster.connect(b, true));
  expect(await titles()).toEqual(["first", "live"]);
});

test("a lease from a rehearsal on the relay's files is told as lost at the live relay", async () => {
  await startProject();
  await task(a, "share");
  const lease = async () => {
    b.isAway = false;
    expect(resultOf(await b.call("t", "task.next", AG)).claimed).toMatchObject({ key: "AG-1@a" });
  };
  await cluster.finish(rehearse(cluster, b, cluster.nats.backUp(), lease));
  await cluster.finish(cluster.connect(b, true));
  expect(heardBy(b, "t")).toEqual([expect.stringContaining("LOST")]);
});

test("a lease that runs out as a server connects gives its task back", async () => {
  await startProject();
  await task(a, "share");
  await task(a, "next", { ...AG, ttl: "1s" });
  await task(b, "next", { ...AG, wait: true });
  const [{ relay }] = cluster.relays;
  cluster.relays[0].freeze();
  await pass(2_000);
  // The request is served ahead of the timer, which is due too.
  void relay.term.run((txn) => relay.term.boards.upkeep.reconciled(txn, "b"));
  cluster.relays[0].thaw();
  await pass(10_000);
  expect((await task(a, "show", { key: "AG-1" })).lease).toMatchObject({ holder: "t@b" });
});

test("a project that was unshared and shared again is still shared after the store is lost", async () => {
  await startProject();
  for (const verb of ["share", "unshare", "share"]) await task(a, verb);
  await task(b, "add", { ...AG, title: "second" });
  await pass(1_000);
  // So that the server which once took the project is the first one back.
  b.crash();
  cluster.loseStore();
  await pass(5_000);
  b.start();
  await pass(5_000);
  for (const machine of [a, b]) {
    const { tasks } = await task(machine, "list");
    expect(tasks.map(({ title }) => title)).toEqual(["first", "second"]);
  }
  expect(await task(a, "project.list", {})).toMatchObject([{ shared: true }]);
});
