import { expect, test } from "vitest";
import { claim } from "../guards/frames.ts";
import { PROJECT, projectRecord, Stage, taskOf } from "./stage.ts";

const OFFER = { op: "beginUpload", project: PROJECT, origin: "origin", version: 0, healing: false };
const leased = (number: number, holder: string) => taskOf(number, { state: "in_progress", holder });

async function open() {
  const stage = await Stage.open();
  return { stage, ann: await stage.connect("ann"), bob: await stage.connect("bob") };
}

/** What a server that has had its name says to a store that has lost its secret. */
const returning = (server: string, seen?) => ({
  secrets: [{ space: "key", server, secret: "home" }],
  ...(seen && { seen }),
});

test("a project moves with its leases and waits, and is seen only when whole", async () => {
  const { stage, ann, bob } = await open();
  await ann.ask(claim("u", "task:AG-2@ann"));
  await ann.ask(OFFER);
  const tasks = [leased(1, "t@bob"), leased(2, "t@stranger")];
  await ann.ask({ op: "upload", project: PROJECT, records: [projectRecord(2)], tasks, events: [] });
  expect(await bob.ask({ op: "boards" })).toEqual({ heads: [] });
  expect(await bob.ask(OFFER)).toEqual({ result: "busy" });
  await expect(bob.run("t", "next")).rejects.toThrow("there is no shared project");

  const times = { ttlMs: 60_000, leftMs: 20_000 };
  const leases = tasks.map(({ number, holder }) => ({
    number,
    owner: holder,
    token: 77,
    pickup: false,
    ...times,
  }));
  const waits = [{ owner: "u@bob", capabilities: [], labels: ["x"], ...times }];
  await ann.ask({ op: "finishUpload", project: PROJECT, leases, waits });
  await stage.pass(10);
  expect(bob.heads).toMatchObject([{ project: PROJECT, uploaded: 1, version: 0 }]);
  expect(bob.mail).toMatchObject([
    { event: { type: "acquired", holding: { key: "task:AG-1@ann", token: 77 } } },
    { event: { type: "queued", waiter: { owner: "u@bob" } } },
  ]);
  expect(bob.mail[0].event.holding.expiresAt - stage.term.now()).toBeCloseTo(20_000, -2);
  expect(ann.mail).toMatchObject([{ event: { type: "ended", holding: { owner: "u@ann" } } }]);
  expect(await bob.task(2)).toMatchObject({ state: "ready" });
  expect(await bob.run("t", "done", { key: "AG-1", token: 77 })).toMatchObject({ state: "done" });

  expect(await ann.ask(OFFER)).toMatchObject({ result: "present" });
  expect(await ann.ask({ ...OFFER, origin: "other" })).toMatchObject({ result: "name_taken" });
});

test("an upload ends with its connection", async () => {
  const { stage, ann, bob } = await open();
  await ann.ask(OFFER);
  await ann.connect();
  await expect(
    ann.ask({ op: "finishUpload", project: PROJECT, leases: [], waits: [] }),
  ).rejects.toThrow("not uploading");
  expect(stage.term.state.boards.size).toBe(0);
  expect(await bob.share()).toMatchObject({ project: PROJECT });
});

const deep = JSON.parse(`${"[".repeat(500)}${"]".repeat(500)}`);
const schedule = (more) => ({
  table: "schedule",
  name: "s",
  value: {
    project: PROJECT,
    name: "s",
    cron: "* * * * *",
    timezone: "UTC",
    task: { title: "x" },
    nextAt: 1,
    skipIfOpen: false,
    ...more,
  },
});

test.each([
  ["a blocker that is not there", { tasks: [taskOf(1, { blockedBy: [2], openBlockers: 1 })] }],
  ["a wrong count of blockers", { tasks: [taskOf(1, { openBlockers: 1 })] }],
  ["a parent that is not there", { tasks: [taskOf(1, { parent: 2 })] }],
  ["a holder of a ready task", { tasks: [taskOf(1, { holder: "t@ann" })] }],
  ["a vast workflow", { tasks: [taskOf(1, { workflow: { first: 1, last: 1e9 } })] }],
  ["a payload that is too deep", { tasks: [taskOf(1, { payload: deep })] }],
  ["a task past the last number", { tasks: [taskOf(3)] }],
  ["one task twice", { tasks: [taskOf(1), taskOf(1)] }],
  ["another project's record", { records: [projectRecord(2, "LOCAL")] }],
  ["a bad cron expression", { records: [schedule({ cron: "never" })] }],
  ["a bad scheduled task", { records: [schedule({ task: { title: "x", kind: "subtask" } })] }],
])("an upload with %s is refused alone", async (_, chunk) => {
  const { stage, ann } = await open();
  const refused = ann.upload([{ records: [projectRecord(2)] }, chunk]);
  await expect(refused).rejects.toThrow("the relay refuses this copy");
  expect(stage.term.state.boards.size).toBe(0);
  expect(await ann.upload([{ records: [projectRecord(2), schedule({})] }])).toMatchObject({
    seq: 1,
  });
});

test("unsharing ends the log and others' work, and a tombstone keeps old copies out", async () => {
  const { stage, ann, bob } = await open();
  await ann.share([taskOf(1), taskOf(2)]);
  for (const client of [ann, bob]) await client.run("t", "next", { ttl: "10s" });
  for (const client of [ann, bob]) await client.run("u", "next", { wait: true, labels: ["x"] });
  const { head, waits } = await bob.ask({ op: "freeze", project: PROJECT });
  expect(waits).toMatchObject([{ address: "u@bob", labels: ["x"] }]);
  await stage.pass(10);
  expect(ann.mail.map(({ event }) => event.cause)).toEqual(["unshared", "unshared"]);
  await expect(ann.run("t", "next")).rejects.toThrow("is being made local on bob");
  await expect(ann.ask({ op: "freeze", project: PROJECT })).rejects.toThrow("bus relay forget bob");

  await stage.restart(ann, bob);
  await stage.pass(15_000, ann, bob);
  await ann.ask({ op: "drop", ...head });
  await bob.ask({ op: "drop", ...head, version: head.version - 1 });
  expect(await bob.ask({ op: "boards" })).toEqual({ heads: [head] });
  await bob.ask({ op: "drop", ...head });
  await stage.pass(50);
  expect(ann.heads.at(-1)).toMatchObject({ dropped: true, takenBy: "bob" });
  expect(stage.term.state.claims.waiters.size).toBe(0);

  const old = { version: head.version, healing: true };
  expect(await ann.share([], old)).toMatchObject({ result: "unshared" });
  expect(await bob.share([], { version: head.version + 1 })).toMatchObject({ dropped: false });
});

test("once its taker is forgotten, the board catches up with what ran out meanwhile", async () => {
  const { stage, ann, bob } = await open();
  await ann.share([taskOf(1)]);
  await bob.run("t", "next", { ttl: "10s" });
  await bob.ask({ op: "freeze", project: PROJECT });
  await stage.pass(15_000, ann, bob);
  const forgotten = { server: "bob", at: 5, release: true, forgotten: true };
  await stage.cluster.finish(stage.term.revoke(forgotten));
  expect((await ann.run("t", "next")).claimed).toMatchObject({ key: "AG-1@ann", attempt: 1 });
});

test("after a wipe the newest copy wins, and none may replace the board once verbs have run", async () => {
  const { stage, ann, bob } = await open();
  const cat = await stage.connect("cat");
  stage.cluster.loseStore();
  await stage.untilActive();
  for (const client of [ann, bob, cat]) await client.connect(returning(client.server), false);
  const heal = (client, version, tasks) => client.share(tasks, { version, healing: true });
  await heal(ann, 5, [taskOf(1)]);
  await heal(bob, 7, [leased(1, "t@bob"), taskOf(2)]);
  expect(await heal(cat, 6, [])).toMatchObject({ result: "present", head: { version: 7 } });
  await expect(ann.run("t", "next")).rejects.toMatchObject({ code: "unavailable" });
  expect(stage.term.state.boards.size).toBe(1);

  for (const client of [ann, bob, cat]) await client.ask({ op: "reconciled" });
  expect((await ann.run("t", "next")).claimed).toMatchObject({ key: "AG-1@ann", attempt: 1 });
  expect(await heal(cat, 99, [])).toMatchObject({ result: "present" });
});

test("a store that was put back has another log, which its own timers do not make the newer", async () => {
  const { stage, ann, bob } = await open();
  const { cluster } = stage;
  await ann.share([taskOf(1), taskOf(2)]);
  await ann.run("t", "next", { ttl: "5s" });
  await ann.run("u", "next", { ttl: "1h" });
  await bob.run("v", "next", { wait: true, labels: ["x"] });
  const backup = cluster.nats.backUp();
  await ann.run("u", "done", { key: "AG-2" });
  const { term } = stage;
  const past = { term: term.id, formerStores: [] };
  const seen = { store: term.storeId, batch: term.lastBatch, token: 0, number: 0, past };
  const [newest] = (await ann.ask({ op: "boards" })).heads;
  const tasks = [...(await ann.pull()).values()];

  cluster.loseStore(backup);
  await stage.untilActive();
  await stage.pass(20_000);
  await ann.connect(returning("ann", seen), false);
  expect(ann.heads[0].epoch).not.toBe(newest.epoch);
  expect(stage.board.project.waits.size).toBe(0);
  await ann.share(tasks, { version: newest.version, healing: true });
  expect([...(await ann.pull()).values()].map(({ state }) => state)).toEqual(["ready", "done"]);
  expect(stage.term.state.claims.liveCount()).toBe(0);
});
