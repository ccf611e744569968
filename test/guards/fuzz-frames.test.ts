import { expect, test } from "vitest";
import { LINK_REQUESTS, type LinkRequest } from "../../packages/base/protocol/link-requests.ts";
import { projectRecord, taskOf } from "../relay-boards/stage.ts";
import { codeOf, resultOf } from "../simulator/history.ts";
import { Workload } from "../simulator/workload.ts";
import { Cluster } from "../simulator/world/cluster.ts";
import { tokenFor } from "../simulator/world/relay-host.ts";
import { DirectClient } from "./direct.ts";
import { ANY_KEY, claim, hello, join, PING, packed } from "./frames.ts";
import { mutate } from "./mutate.ts";

const SEEDS = Number(process.env.BUS_FUZZ_SEEDS ?? 8);
const LISTINGS = ["claims", "log", "unanswered", "peers", "status"];

const on = { thread: "t", key: "lock:a" };
const question = (uid: string) => packed(uid, { kind: "question", fields: { ask: "why?" } });
const openAsk = {
  ...{ number: 1, kind: "question" as const, ref: "pr:7", from: "t@rogue", to: "t@a" },
  ...{ sentAt: 1, deliveredAt: 2, readAt: null, failed: false },
};
const project = "AG@rogue";
const moved = { owner: "t@rogue", ttlMs: 1_000, leftMs: 500 };
const tasks = [
  taskOf(1, { state: "in_progress", holder: "t@rogue", creator: "t@a", attempts: 1, blocks: [2] }),
  taskOf(2, { blockedBy: [1], openBlockers: 1, assignee: "u@b", startAt: 1 }),
];
const sharing: LinkRequest[] = [
  { op: "beginUpload", project, origin: "origin", version: 2, healing: false },
  { op: "upload", project, records: [projectRecord(2, project)], tasks, events: [] },
  {
    op: "finishUpload",
    project,
    leases: [{ ...moved, number: 1, token: 1, pickup: false }],
    waits: [{ ...moved, capabilities: [], labels: [] }],
  },
];
const verb = (verb: string, input: Record<string, unknown>): LinkRequest => ({
  ...{ op: "board", project, verb, input, thread: "t", program: "bus", bare: true },
  ...{ capabilities: [], threads: [], idempotency: { key: verb, fingerprint: "f" } },
});
const samples = (uid: string): LinkRequest[] => [
  ...[PING, join("t"), join("t"), claim("t", "pr:7"), claim("t", "lock:a", { maxWaitMs: 1_000 })],
  { op: "heartbeat", ...on },
  { op: "release", ...on, forceReason: "stuck" },
  { op: "withdraw", ...on, cause: "exited" },
  {
    op: "history",
    resource: { key: "pr:7" },
    thread: "t",
    since: 1,
    until: 9e12,
    before: 9,
    limit: 5,
  },
  { op: "lease", key: "pr:7" },
  { op: "unlist", thread: "u" },
  { op: "leave", thread: "t", cause: "left" },
  { op: "peers" },
  {
    op: "report",
    findings: [
      {
        kind: "claim_stuck",
        subject: "lock:a",
        cause: "idle",
        names: ["1"],
        threads: ["t@a"],
        since: 1,
        count: 1,
        shared: true,
      },
    ],
  },
  { op: "edits", server: "a", box: "AAAA" },
  { op: "reconciled" },
  { op: "renewSecret", secret: "home" },
  { op: "confirm", ids: [1, 2, 5] },
  { op: "rotate", token: tokenFor("rogue"), retireOlder: false },
  { op: "renew", pinned: true },
  { op: "send", thread: "t", ...packed(uid), content: "{", to: ["t@a"] },
  { op: "send", thread: "t", ...question(uid), to: ["t@a", "u@b"] },
  { op: "send", thread: "t", ...packed(uid, { kind: "ack", ackOf: 1 }), to: ["t@a"] },
  { op: "resend", thread: "t", ...question(uid), copy: { number: 1, to: "t@a" }, sentAt: 1 },
  { op: "reseal", id: Number(uid), seal: { server: "a", key: ANY_KEY, box: "" } },
  { op: "receipts", server: "a", receipts: [{ uid, thread: "t", state: "failed" }] },
  { op: "asks", olderThanMs: 0, thread: null },
  { op: "restateAsks", first: true, asks: [{ ...openAsk, uid }] },
  ...sharing,
  verb("task.add", { project, title: "work", blocked_by: ["AG-1"], unique_key: uid }),
  verb("task.next", { project, wait: true, ttl: "1s" }),
  verb("task.done", { key: "AG-2", result: { uid } }),
  { op: "recall", project, epoch: "e", seq: 1, tasks: [taskOf(1, { state: "done" })] },
  { op: "forgetAnswers", keys: ["k"] },
  { op: "redeclare", thread: "t", capabilities: ["gpu"] },
  { op: "lost", owner: "t@a", key: "task:AG-1" },
  { op: "assignees" },
  { op: "boards" },
  { op: "log", project, epoch: null, after: 0, fresh: true },
  { op: "freeze", project },
  { op: "drop", project, origin: "origin", version: 1 },
];

async function expectSound(cluster: Cluster, seed: number) {
  for (const machine of cluster.machines) {
    for (const op of ["recv", ...LISTINGS]) {
      expect(codeOf(await cluster.ask(machine, "t", op)), `${op}, seed ${seed}`).not.toBe(
        "internal",
      );
    }
  }
  expect(cluster.history.surprises, `seed ${seed}`).toEqual([]);
}

test("the samples cover every request", () => {
  const ops = Object.keys(LINK_REQUESTS);
  expect(new Set(samples("1").map(({ op }) => op))).toEqual(new Set(ops));
});

test("whatever a server sends harms neither the relay, its journal nor another server", async () => {
  let [served, refused] = [0, 0];
  for (let seed = 1; seed <= SEEDS; seed++) {
    const cluster = await Cluster.scripted({}, seed);
    const { random } = cluster.scheduler;
    const cables = cluster.machines.map(({ uplink }) => uplink.cable);
    const workload = new Workload(cluster);
    let rogue = await DirectClient.connect(cluster, "rogue");
    await rogue.ask(sharing.map((one) => (random.chance(0.3) ? mutate(one, random) : one)));
    for (let round = 0; round < 150; round++) {
      if (round % 10 === 0) workload.act(workload.nextActor());
      const sample = random.pick(samples(String(random.below(30))));
      const packs = "content" in sample && sample.content !== "{" && random.chance(0.3);
      const spoilt = packs
        ? { ...sample, content: JSON.stringify(mutate(JSON.parse(sample.content), random)) }
        : mutate(sample, random);
      const [answer] = await rogue.ask([random.chance(0.3) ? sample : spoilt]);
      await cluster.scheduler.runFor(10);
      expect(rogue.session.closed, `a request cost the connection, seed ${seed}`).toBe(false);
      if (answer.type === "reply") served++;
      else refused++;
      if (random.chance(0.2)) rogue.session.close();
      while (rogue.session.closed) {
        const seen = mutate(hello("").seen, random);
        rogue = await DirectClient.connect(cluster, "rogue", random.chance(0.2) ? { seen } : {});
      }
    }
    for (const [i, { uplink }] of cluster.machines.entries()) {
      expect(uplink.cable === cables[i], `still connected, seed ${seed}`).toBe(true);
    }
    cluster.relays[0].crash();
    cluster.relays[0].start();
    await cluster.scheduler.runFor(2_000);
    expect(resultOf(await cluster.ask(cluster.machines[0], "t", "status")).relay.state).toBe(
      "connected",
    );
    await expectSound(cluster, seed);
    cluster.close();
  }
  expect(Math.min(served, refused)).toBeGreaterThan(SEEDS * 30);
});

test("whatever a relay sends costs a server its connection at most", async () => {
  let spoiled = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const cluster = await Cluster.scripted({}, seed);
    const { random } = cluster.scheduler;
    const workload = new Workload(cluster);
    for (const { uplink } of cluster.machines) {
      uplink.tamper = (text) =>
        random.chance(0.3) && ++spoiled ? JSON.stringify(mutate(JSON.parse(text), random)) : text;
    }
    for (let round = 0; round < 100; round++) {
      workload.act(workload.nextActor());
      await cluster.scheduler.runFor(100);
    }
    await expectSound(cluster, seed);
    cluster.close();
  }
  expect(spoiled).toBeGreaterThan(SEEDS * 10);
});
