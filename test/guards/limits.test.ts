import { afterEach, beforeEach, expect, test } from "vitest";
import { LIMITS } from "../../packages/base/core/limits.ts";
import type { Item } from "../../packages/base/protocol/link.ts";
import { type LinkRequest, MAIL_PER_REQUEST } from "../../packages/base/protocol/link-requests.ts";
import { UNCONFIRMED_MAIL } from "../../relay/state/mail.ts";
import { QUOTA_CHARS } from "../../relay/state/quota.ts";
import { resultOf } from "../simulator/history.ts";
import { Cluster } from "../simulator/world/cluster.ts";
import { DirectClient } from "./direct.ts";
import { claim, join, PING, packed, times } from "./frames.ts";

// What one server with a valid token can cost the others, counted in simulated time.

let cluster: Cluster;
let rogue: DirectClient;

beforeEach(async () => {
  cluster = await Cluster.scripted({ slots: 8_192 });
  rogue = await DirectClient.connect(cluster, "rogue");
  await rogue.ask([join("t")]);
});

afterEach(async () => {
  expect(await claimHonestly("lock:afterwards")).toBe("held");
  expect(cluster.history.surprises).toEqual([]);
  cluster.close();
});

async function claimHonestly(resource: string) {
  const input = { resource, reason: "work", shared: true };
  return resultOf(await cluster.ask(cluster.machines[0], "t", "claim", input))?.result;
}

const refusalsIn = (answers: Item[]) =>
  answers.flatMap((item) => (item.type === "refusal" ? [item.error.code] : []));

test("another server waits behind a few hundred requests of a flood, however long it is", async () => {
  rogue.keeps = false;
  rogue.send(times(50_000, (i) => claim("t", `lock:${i}`)));
  expect(rogue.paused).toBe(true);
  expect(await claimHonestly("lock:urgent")).toBe("held");
  expect(rogue.answers).toBeLessThan(1_100);
});

test("a server that never reads is sent about a frame, is not read, and is dropped", async () => {
  rogue.reads = false;
  rogue.keeps = false;
  rogue.send(times(200_000, () => PING));
  await cluster.scheduler.runFor(5_000);
  expect([rogue.paused, rogue.session.closed]).toEqual([true, false]);
  expect(rogue.charsReceived).toBeLessThan(1.5 * LIMITS.frameBytes);
  await cluster.scheduler.runFor(10_000);
  expect(rogue.session.closed).toBe(true);
});

test("a full wait list that is joined at once does not pass for a slow reader", async () => {
  await claimHonestly("lock:popular");
  rogue.keeps = false;
  const threads = times(LIMITS.waitersPerResource, (i) => `t${i}`);
  await rogue.ask(threads.map(join));
  await rogue.ask(threads.map((thread) => claim(thread, "lock:popular", { maxWaitMs: 60_000 })));
  expect([rogue.answers, rogue.session.closed]).toEqual([1 + 2 * threads.length, false]);
});

test("a server's claims stop at its quota, and expired ones make way", async () => {
  for (const machine of cluster.machines) machine.crash();
  const terms = { spelled: "s".repeat(1_024), reason: "r".repeat(1_000), ttlMs: 5_000 };
  const large = (i: number) => claim("t", `lock:${"k".repeat(2_000)}${i}`, terms);
  rogue.keeps = false;
  await rogue.ask(times(Math.ceil(QUOTA_CHARS / 4_280), large));
  rogue.keeps = true;
  const answers = await rogue.ask([large(-1), join("another"), large(0)]);
  expect(answers).toMatchObject([
    { error: { code: "limit" } },
    { error: { code: "limit" } },
    { value: { result: "held" } },
  ]);
  rogue.keeps = false;
  await cluster.scheduler.runFor(5_100);
  rogue.keeps = true;
  expect(await rogue.ask([large(-1)])).toMatchObject([{ value: { result: "held" } }]);
  cluster.machines[0].start();
});

test("mail stops at 10,000 for one server, and for a sender that never confirms", async () => {
  const sink = await DirectClient.connect(cluster, "sink");
  await sink.ask([join("t")]);
  sink.keeps = false;
  let sent = 0;
  const send = (): LinkRequest => ({
    op: "send",
    thread: "t",
    ...packed(`${++sent}`),
    to: ["t@sink"],
  });
  for (let stored = 0; stored < UNCONFIRMED_MAIL; stored += LIMITS.undeliveredPerServer) {
    rogue.keeps = false;
    await rogue.ask(times(LIMITS.undeliveredPerServer - 1, send));
    rogue.keeps = true;
    expect(await rogue.ask(times(2, send))).toMatchObject([
      { type: "reply" },
      { error: { code: "limit" } },
    ]);
    while (sink.mail.length > 0) {
      await sink.ask([{ op: "confirm", ids: sink.mail.splice(0, MAIL_PER_REQUEST) }]);
    }
  }
  expect(await rogue.ask([send()])).toMatchObject([
    { error: { code: "limit", message: expect.stringContaining("rogue has yet to store") } },
  ]);
});

test("receipts and resent mail cannot open mailboxes, or fill one, without end", async () => {
  const receipts = (server: string, length: number): LinkRequest => ({
    op: "receipts",
    server,
    receipts: times(length, () => ({ uid: "1", thread: "t", state: "read" })),
  });
  const resend = (i: number): LinkRequest => ({
    ...{ op: "resend", thread: "t", ...packed(`${i}`), sentAt: 0 },
    copy: { number: i, to: `t@made-up-${i}` },
  });
  const strangers = await rogue.ask([
    ...times(50, resend),
    ...times(50, (i) => receipts(`s${i}`, 1)),
  ]);
  expect(refusalsIn(strangers)).toEqual(times(84, () => "unknown_address"));
  const flood = await rogue.ask(times(40, () => receipts("made-up-0", 1_000)));
  expect(refusalsIn(flood)).toEqual(times(10, () => "limit"));
});

test("a server that raises the counters as far as they go locks nobody out", async () => {
  for (const token of [8e15, Number.MAX_SAFE_INTEGER]) {
    await DirectClient.connect(cluster, "rogue", {
      seen: { store: null, batch: 0, token, number: 2 ** 48 },
    });
  }
  const [a, b] = cluster.machines;
  expect(await claimHonestly("lock:high")).toBe("held");
  await cluster.ask(a, "t", "done", { to: ["t@b"], ref: "lock:high", evidence: "it arrives" });
  cluster.relays[0].crash();
  cluster.relays[0].start();
  await cluster.scheduler.runFor(2_000);
  expect(resultOf(await cluster.ask(b, "t", "recv"))).toHaveLength(1);
});
