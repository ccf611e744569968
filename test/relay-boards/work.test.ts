import { expect, test } from "vitest";
import { DAY, MINUTE } from "../../packages/base/core/index.ts";
import { claim, join } from "../guards/frames.ts";
import { PROJECT, Stage, taskOf } from "./stage.ts";

const LEASE = "task:AG-1@ann";

async function open(tasks = [taskOf(1, { creator: "boss@ann" })]) {
  const stage = await Stage.open();
  const [ann, bob] = [await stage.connect("ann"), await stage.connect("bob")];
  await ann.share(tasks);
  return { stage, ann, bob };
}

test("a lease is a shared claim, which a failover keeps, and no plain claim can take", async () => {
  const { stage, ann, bob } = await open();
  await expect(bob.ask(claim("t", LEASE))).rejects.toThrow("bus task take AG-1@ann");
  await expect(bob.ask(claim("t", `tasks:${PROJECT}`))).rejects.toThrow("bus task next AG@ann");
  const { value, claims } = await bob.ask(bob.request("t", "next"));
  const holding = { key: LEASE, owner: "t@bob", token: value.claimed.token };
  expect(claims).toMatchObject([{ type: "acquired", holding }]);

  await stage.restart(ann, bob);
  expect(await ann.ask({ op: "lease", key: LEASE })).toMatchObject({ holding });
  await expect(ann.run("t", "done", { key: "AG-1" })).rejects.toMatchObject({ code: "not_held" });
  expect(await bob.run("t", "done", { key: "AG-1" })).toMatchObject({ state: "done" });
  expect(await ann.ask({ op: "lease", key: LEASE })).toMatchObject({ holding: null });
  await stage.pass(50);
  expect(ann.heads.at(-1)).toMatchObject({ project: PROJECT, seq: 3, version: 2 });
});

test("an expiry costs an attempt only if the holder's server was there all the time", async () => {
  const { stage, ann, bob } = await open([taskOf(1, { attempts: 1, creator: "boss@ann" })]);
  await bob.run("t", "next", { ttl: "20s" });
  await stage.pass(5_000, ann, bob);
  await bob.connect();
  await stage.pass(20_000, ann, bob);
  expect(await ann.task(1)).toMatchObject({
    state: "ready",
    reason: expect.stringMatching("outage"),
  });

  await bob.run("t", "next", { ttl: "20s" });
  await stage.pass(25_000, ann, bob);
  expect(await ann.task(1)).toMatchObject({ state: "failed", failures: 1 });
  expect(ann.mail).toMatchObject([{ type: "task", notice: { to: "boss@ann", type: "failed" } }]);
});

test("a waiter is passed over until its server has reconciled", async () => {
  const { ann, bob } = await open([]);
  expect(await bob.run("t", "next", { wait: true })).toMatchObject({ waiting: 1 });
  expect(await ann.run("t", "next", { wait: true })).toMatchObject({ waiting: 2 });
  await bob.connect({}, false);
  for (const title of ["first", "second"]) await ann.run(null, "add", { title });
  expect([...(await ann.pull()).values()].map(({ holder }) => holder)).toEqual([
    "t@ann",
    undefined,
  ]);

  await bob.ask({ op: "reconciled" });
  const holding = { key: "task:AG-2@ann", owner: "t@bob", pickup: true };
  expect(bob.mail).toMatchObject([{ event: { type: "granted", holding } }]);
});

test("a waiter that declares a capability is served", async () => {
  const { ann, bob } = await open([taskOf(1, { requires: ["gpu"] })]);
  await bob.run("t", "next", { wait: true });
  await bob.ask({ op: "redeclare", thread: "t", capabilities: ["gpu"] });
  expect(await ann.task(1)).toMatchObject({ holder: "t@bob" });
});

test("a withdrawn lease leaves its task assigned, and an exit frees it", async () => {
  const { stage, ann, bob } = await open([taskOf(1, { assignee: "t@bob", creator: "boss@ann" })]);
  await bob.ask(join("t"));
  await bob.run("t", "next");
  await ann.ask({ op: "withdraw", thread: "t", key: LEASE });
  expect(await ann.task(1)).toMatchObject({ holder: "t@bob" });
  await bob.ask({ op: "withdraw", thread: "t", key: LEASE });
  expect(await ann.task(1)).toMatchObject({ state: "ready", assignee: "t@bob" });
  expect(await bob.ask({ op: "assignees" })).toEqual({ threads: ["t"] });

  await bob.ask({ op: "leave", thread: "t", cause: "exited" });
  expect((await ann.task(1)).assignee).toBeUndefined();
  expect(ann.mail).toMatchObject([{ notice: { to: "boss@ann", type: "unassigned" } }]);
  expect(stage.term.state.peers.has("t@bob")).toBe(true);
});

test("a revoked server's lease runs out at no cost, and a forgotten one's work is free at once", async () => {
  const { stage, ann, bob } = await open([taskOf(1), taskOf(2), taskOf(3, { assignee: "u@cat" })]);
  const cat = await stage.connect("cat");
  for (const client of [bob, cat]) await client.run("t", "next", { ttl: "30s" });
  for (const client of [bob, cat]) await client.run("v", "next", { wait: true, labels: ["x"] });
  const { cluster, term } = stage;
  await cluster.finish(term.revoke({ server: "bob", at: 5, release: false }));
  await cluster.finish(term.revoke({ server: "cat", at: 5, release: true, forgotten: true }));
  const tasks = await ann.pull();
  expect([1, 2, 3].map((number) => tasks.get(number).holder)).toEqual([
    "t@bob",
    undefined,
    undefined,
  ]);
  expect(tasks.get(3).assignee).toBeUndefined();
  expect(stage.board.project.waits.size).toBe(0);

  await stage.pass(35_000, ann);
  expect(await ann.task(1)).toMatchObject({ state: "ready" });
  expect((await ann.task(1)).failures).toBeUndefined();
});

test("a namesake on a home that took the name over cannot finish the former home's task", async () => {
  const { stage, ann, bob } = await open();
  await bob.run("t", "next", { ttl: "30s" });
  await bob.run("u", "next", { wait: true });
  const twin = await stage.connect("bob", { home: "another", takeOver: true });
  await expect(twin.run("t", "done", { key: "AG-1" })).rejects.toMatchObject({ code: "not_held" });
  await expect(twin.run("t", "take", { key: "AG-1" })).rejects.toMatchObject({ code: "busy" });

  await stage.restart(ann);
  await twin.connect({ home: "another" });
  await expect(twin.run("t", "take", { key: "AG-1" })).rejects.toMatchObject({ code: "busy" });
  await stage.pass(35_000, ann, twin);
  expect((await twin.run("t", "next")).claimed).toMatchObject({ attempt: 1 });
});

test("a schedule fires once for each occurrence, through failovers", async () => {
  const { stage, ann } = await open([]);
  const { next } = await ann.run("t", "schedule.add", { name: "m", cron: "* * * * *", title: "x" });
  await stage.pass(Date.parse(next) - stage.term.now() + 100, ann);
  for (const expected of [1, 2, 3]) {
    await stage.restart(ann);
    expect((await ann.pull()).size).toBe(expected);
    await stage.pass(MINUTE, ann);
  }
});

test("a verb is made once under its key, until its server has stored the answer or a day has passed", async () => {
  const { stage, ann, bob } = await open([taskOf(1), taskOf(2)]);
  const keyed = (key: string, fingerprint = "same") => ({ idempotency: { key, fingerprint } });
  await bob.run("t", "next");
  const done = bob.request("t", "done", { key: "AG-1", next: true }, keyed("done"));
  expect((await bob.ask(done)).value.claimed).toMatchObject({ key: "AG-2@ann" });
  const add = (more) => bob.run("t", "add", { title: "once" }, more);
  expect(await add(keyed("add"))).toMatchObject({ key: "AG-3@ann" });

  await stage.restart(ann, bob);
  const value = { state: "done", claimed: null };
  expect(await bob.ask(done)).toMatchObject({ value, claims: [], repeated: true });
  expect(await add(keyed("add"))).toMatchObject({ key: "AG-3@ann" });
  await expect(add(keyed("add", "other"))).rejects.toMatchObject({ code: "conflict" });
  await ann.ask({ op: "forgetAnswers", keys: ["done"] });
  await bob.ask({ op: "forgetAnswers", keys: ["add"] });
  expect([...stage.term.state.table("answer").keys()]).toEqual(["bob done"]);
  await stage.pass(DAY + MINUTE);
  expect(stage.term.state.table("answer").size).toBe(0);
});

test("a refusal keeps its details", async () => {
  const { ann } = await open();
  const stale = ann.run("t", "edit", { key: "AG-1", title: "new", expected_revision: 7 });
  await expect(stale).rejects.toMatchObject({ details: { task: { revision: 1 } } });
});

test("a board whose rules fail stops alone, and can still be taken away", async () => {
  // The second task does not know that the first blocks it.
  const tasks = [taskOf(1, { blocks: [2], attempts: 1 }), taskOf(2), taskOf(3)];
  const { stage, ann, bob } = await open(tasks);
  for (const key of ["AG-1", "AG-3"]) await bob.run("t", "take", { key });
  await expect(bob.run("t", "done", { key: "AG-1" })).rejects.toThrow("blockers count once");
  await expect(bob.run("t", "next")).rejects.toThrow("bus task unshare AG@ann");
  expect(await bob.ask(claim("t", "pr:1"))).toMatchObject({ result: "held" });
  expect(stage.cluster.history.surprises).toEqual([]);

  const { head } = await ann.ask({ op: "freeze", project: PROJECT });
  expect(await ann.task(1)).toMatchObject({ state: "in_progress" });
  await ann.ask({ op: "drop", project: PROJECT, origin: "origin", version: head.version });
  await stage.pass(50);
  expect(bob.mail).toMatchObject([{ event: { type: "ended", cause: "unshared" } }]);
});
