import { expect, test } from "vitest";
import { codeOf, resultOf } from "./history.ts";
import {
  a,
  b,
  cableOf,
  claim,
  cluster,
  heardBy,
  LOCK,
  lease,
  outcomeOf,
  pass,
  send,
  start,
  startClaim,
  unanswered,
} from "./script.ts";
import { FORCE } from "./workload.ts";
import { tokenFor } from "./world/relay-host.ts";

// Faults that were found, each as a script, since a seed means another run once the code changes.

const revoke = (server: string, release: boolean) =>
  cluster.finish(
    cluster.active?.relay.term?.revoke({ server, at: 2, release }) ?? expect.unreachable(),
  );

/** A second home takes the name of `a`, which is cut off. */
async function takeOver() {
  a.uplink.unreachable.add(cluster.relays[0]);
  cableOf(a).cut();
  await pass(10);
  const twin = cluster.addTwin(a);
  await cluster.finish(cluster.enrol(twin, true));
  return twin;
}

test("a waiter that forces out the holder is granted the claim, and knows it", async () => {
  await start();
  await claim(b, "t");
  await claim(a, "t", { wait: true });
  await cluster.ask(a, "t", "release", { ...LOCK, ...FORCE });
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("GRANTED")]);
  expect(await claim(a, "u", { shared: false })).toBe("busy");
});

test("a shorter ttl counts although an earlier reply comes first and its own never does", async () => {
  await start();
  cableOf(a).down.stall(50);
  void startClaim(a, "t");
  await pass(20);
  cableOf(a).down.silent = true;
  void startClaim(a, "t", { ttl: "1s" });
  await pass(1_100);
  expect(await claim(b, "t")).toBe("held");
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("EXPIRED")]);
  await pass(6_000);
});

test("a shared claim in flight keeps out local ones, also for longer than its ttl", async () => {
  await start();
  cableOf(a).up.stall(3_000);
  const slow = startClaim(a, "t", { ttl: "2s" });
  await pass(2_500);
  expect(await claim(a, "u", { shared: false })).toBe("busy");
  expect(outcomeOf(await cluster.finish(slow))).toBe("held");
});

const PR = { resource: "pr:o/r#7" };

test("a join that went unanswered is undone, and its thread keeps its pull request", async () => {
  await start();
  await claim(a, "v", PR);
  await unanswered(a, () => a.call("v", "join", { description: "late" }));
  expect(resultOf(await cluster.ask(b, null, "peers"))).toHaveLength(4);
  expect(await claim(b, "v", PR)).toBe("busy");
});

test("a thread that never joined, and ends while its claim is in flight, keeps nothing", async () => {
  await start();
  cableOf(a).up.stall(1_000);
  void startClaim(a, "v", PR);
  await pass(100);
  await cluster.ask(a, null, "thread.archive", { thread: "v" });
  await pass(2_000);
  expect(await claim(b, "v", PR)).toBe("held");
});

test("a shared wait is taken back if a local one closed a cycle while it was in flight", async () => {
  await start();
  const local = { resource: "lock:b", shared: false, local: true };
  await claim(a, "t", local);
  await claim(a, "u");
  cableOf(a).up.stall(1_000);
  const slow = startClaim(a, "t", { wait: true });
  await pass(100);
  expect(await claim(a, "u", { ...local, wait: true })).toBe("waiting");
  expect(outcomeOf(await cluster.finish(slow))).toBe("deadlock");
  expect((await lease()).claim.waiters).toEqual([]);
});

test("a namesake on a second home can neither renew nor release the first home's claim", async () => {
  await start();
  await claim(a, "t", { resource: "pr:7" });
  const twin = await takeOver();
  expect(await claim(twin, "t", { resource: "pr:7" })).toBe("busy");
  expect(await claim(twin, "t", { resource: "pr:o/r#7" })).toBe("busy");
  const release = await cluster.ask(twin, "t", "release", { resource: "pr:7", shared: true });
  expect(codeOf(release)).toBe("not_held");
});

test("a relay that was deposed while frozen lets go of its idle servers", async () => {
  await start({ relays: 2 });
  const old = cluster.active ?? expect.unreachable();
  await cluster.ask(a, null, "peers");
  old.freeze();
  b.uplink.unreachable.add(old);
  cableOf(b).cut();
  await pass(4_500);
  old.thaw();
  await pass(4_000);
  expect(codeOf(await send(b, "t@a"))).toBeUndefined();
  await pass(7_000);
  expect(heardBy(a, "t")).toHaveLength(1);
});

test("a restored store is noticed even after it has caught up in batches", async () => {
  await start();
  const { relay: oldStore } = await lease();
  b.crash();
  const backup = cluster.nats.backUp();
  await claim(a, "t");
  a.uplink.partition();
  cluster.loseStore(backup);
  await pass(500);
  b.start();
  for (let i = 0; i < 20; i++) await lease();
  a.uplink.mend();
  await pass(15_000);
  expect((await lease()).relay).not.toBe(oldStore);
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("LOST")]);
});

test("a copy of a store that has since been replaced is not served", async () => {
  await start();
  const { relay: oldStore } = await lease();
  const backup = cluster.nats.backUp();
  cluster.loseStore();
  await pass(3_000);
  expect(await claim(a, "t")).toBe("held");
  cluster.loseStore(backup);
  await pass(5_000);
  expect((await lease()).relay).not.toBe(oldStore);
});

test("a message that only a restored store has lost is sent again, also after a crash", async () => {
  await start();
  b.crash();
  await pass(2_000);
  const backup = cluster.nats.backUp();
  await send(a, "t@b");
  a.crash();
  cluster.loseStore(backup);
  await pass(500);
  for (const machine of [a, b]) machine.start();
  await pass(5_000);
  expect(heardBy(b, "t")).toHaveLength(1);
});

test("a send that is repeated after a wipe arrives once, and is known to have", async () => {
  await start();
  cableOf(a).down.silent = true;
  cluster.scheduler.after(100, () => cluster.loseStore());
  expect(codeOf(await send(a, "t@b"))).toBe("unavailable");
  await pass(2_000);
  await send(a, "t@b");
  void (await cluster.ask(b, "t", "recv")).handover?.written();
  await pass(500);
  expect(heardBy(b, "t")).toHaveLength(1);
  expect(resultOf(await cluster.ask(a, null, "log"))).toMatchObject([{ state: "delivered" }]);
});

test("a send that is tried again and again through an outage of hours arrives once", async () => {
  await start();
  cableOf(a).down.silent = true;
  a.uplink.unreachable.add(cluster.relays[0]);
  for (let tries = 0; tries < 3; tries++) {
    expect(codeOf(await send(a, "t@b"))).toBe("unavailable");
    await pass(40 * 60_000);
  }
  a.uplink.unreachable.clear();
  await pass(60_000);
  expect(codeOf(await send(a, "t@b"))).toBeUndefined();
  await pass(500);
  expect(heardBy(b, "t")).toHaveLength(1);
});

test("an ack that is repeated after rc 69 arrives once, and closes the ask on both servers", async () => {
  await start();
  await cluster.ask(a, "t", "question", { to: ["t@b"], ref: "lock:m", ask: "m1" });
  await pass(100);
  const ack = () => b.call("t", "ack", { ack_of: "x1", answer: "m2" });
  await unanswered(b, ack);
  expect(codeOf(await cluster.finish(ack()))).toBe(undefined);
  await pass(100);
  expect(heardBy(a, "t")).toHaveLength(1);
  for (const machine of [a, b]) {
    expect(resultOf(await cluster.ask(machine, null, "unanswered", { minutes: 0 }))).toEqual([]);
  }
});

test("a thread that was granted a claim while cut off also hears who wants it", async () => {
  await start();
  await claim(b, "t");
  await claim(a, "t", { wait: true });
  a.crash();
  await cluster.ask(b, "t", "release", LOCK);
  await claim(b, "u");
  a.start();
  await pass(1_000);
  expect(heardBy(a, "t")).toEqual([
    expect.stringContaining("GRANTED"),
    expect.stringContaining("u@b tried to claim"),
  ]);
});

test("a step of the clock ends no shared claim while the relay answers, nor when it has since", async () => {
  await start();
  await claim(a, "t");
  a.stepClock(3_600_000);
  await cluster.ask(a, null, "status");
  await pass(5_000);
  cableOf(a).cut();
  await pass(5_000);
  expect(heardBy(a, "t")).toEqual([]);
  expect(await claim(b, "t")).toBe("busy");
});

test("a step that may have been a pause ends the shared claims of a server that is cut off", async () => {
  await start();
  await claim(a, "t");
  cableOf(a).down.silent = true;
  a.uplink.unreachable.add(cluster.relays[0]);
  a.stepClock(3_600_000);
  await pass(10_000);
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("EXPIRED")]);
  a.uplink.unreachable.clear();
  await pass(10_000);
  expect(await claim(b, "t")).toBe("held");
});

test("a crash between a claim's reply and a leave's leaves the thread holding nothing", async () => {
  await start();
  const claiming = startClaim(a, "t");
  cableOf(a).down.stall(50);
  await pass(20);
  cableOf(a).up.silent = true;
  void a.call("t", "leave");
  await cluster.finish(claiming);
  a.crash();
  a.start();
  await pass(3_000);
  expect((await lease()).held).toBe(false);
  expect(await claim(a, "u", { shared: false })).toBe("held");
});

test("a thread that is archived and added again is not told of a grant to its old wait", async () => {
  await start();
  await claim(b, "t");
  cableOf(a).down.stall(100);
  void startClaim(a, "t", { wait: true });
  await pass(20);
  await cluster.ask(b, "t", "release", LOCK);
  await cluster.ask(a, null, "thread.archive", { thread: "t" });
  await cluster.ask(a, null, "thread.add", { thread: "t" });
  await pass(200);
  expect(heardBy(a, "t")).toEqual([]);
  expect(await claim(b, "u")).toBe("held");
});

test.each([
  [true, [expect.stringContaining("revoked")]],
  [false, []],
])(
  "a server revoked while away learns whether its claims were released: %s",
  async (release, heard) => {
    await start();
    await claim(a, "t", { ttl: "5s" });
    await pass(50);
    a.crash();
    await revoke("a", release);
    a.start();
    await pass(500);
    expect(heardBy(a, "t")).toEqual(heard);
  },
);

test("a connect with somebody's revoked token ends no claim and no wait", async () => {
  await start();
  await claim(b, "t");
  await claim(a, "t", { wait: true });
  await claim(a, "t", { resource: "lock:kept" });
  await revoke("gone", true);
  const input = { url: cluster.relays[0].url, token: tokenFor("gone") };
  expect(codeOf(await cluster.ask(a, null, "connect", input))).toBe("unauthorized");
  await cluster.ask(b, "t", "release", LOCK);
  await pass(500);
  expect(heardBy(a, "t")).toEqual([expect.stringContaining("GRANTED")]);
});

test("a home that takes its name back is not granted what its namesake was waiting for", async () => {
  await start();
  await claim(a, "t");
  const twin = await takeOver();
  expect(await claim(twin, "t", { wait: true })).toBe("waiting");
  twin.crash();
  a.uplink.mend();
  await cluster.finish(cluster.connect(a, true));
  expect((await lease()).claim.holder_server).toMatch(/^a~/);
  await cluster.ask(b, "t", "release", { ...LOCK, ...FORCE });
  expect((await lease()).held).toBe(false);
});

test("a token that went to a thread as it was archived is not given again after a wipe", async () => {
  await start();
  b.crash();
  const claiming = startClaim(a, "t");
  await pass(0.05);
  void a.call(null, "thread.archive", { thread: "t" });
  const { token } = resultOf(await cluster.finish(claiming)).claim;
  cluster.relays[0].skew.offsetMs = -3_600_000;
  cluster.loseStore();
  b.start();
  await pass(3_000);
  const next = await cluster.finish(startClaim(b, "t"));
  expect(resultOf(next).claim.token).toBeGreaterThan(token);
});

test("a receipt that just misses a repeated send is sent again", async () => {
  await start();
  cableOf(a).down.silent = true;
  cluster.scheduler.after(100, () => cluster.loseStore());
  await send(a, "t@b");
  await pass(2_000);
  void (await cluster.ask(b, "t", "recv")).handover?.written();
  await pass(40);
  await send(a, "t@b");
  await pass(500);
  expect(resultOf(await cluster.ask(a, null, "log"))).toMatchObject([{ state: "delivered" }]);
});
