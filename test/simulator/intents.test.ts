import { expect, test } from "vitest";
import { resultOf } from "./history.ts";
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
  start,
  startClaim,
} from "./script.ts";
import { FORCE } from "./workload.ts";

// A shared claim is answered once its intent and the relay have synced. Here the server dies then.

const onDisk = (table: string) => a.disk.db.prepare(`SELECT * FROM ${table}`).all();
const LOST = expect.stringContaining("You neither hold it nor wait for it");

async function dieAfter(call: ReturnType<typeof startClaim>) {
  const answered = call.then((record) => {
    a.crash();
    return record;
  });
  const result = resultOf(await cluster.finish(answered));
  expect(onDisk("own_holdings")).toEqual([]);
  expect(onDisk("intents")).toHaveLength(1);
  return result;
}

async function restart({ cutOff }: { cutOff: boolean }) {
  if (cutOff) a.uplink.partition(cluster.relays);
  a.start();
  await pass(100);
}

test("a claim that was answered is taken up again, with its token", async () => {
  await start();
  const { token } = (await dieAfter(startClaim(a, "t"))).claim;
  await restart({ cutOff: false });
  expect(onDisk("own_holdings")).toMatchObject([{ token, reason: "work" }]);
  expect(onDisk("intents")).toEqual([]);
  expect(heardBy(a, "t")).toEqual([]);
  expect(await claim(b, "t")).toBe("busy");
});

test("a claim that ran out on its way here is answered only with the notice of that", async () => {
  await start();
  cluster.nats.leaderless = "frozen";
  const late = startClaim(a, "t", { ttl: "1s" }).then((call) => [
    outcomeOf(call),
    cluster.history.stored.map(({ message }) => message.fields),
  ]);
  await pass(3_000);
  cluster.nats.leaderless = undefined;
  expect(await cluster.finish(late)).toEqual(["held", [expect.stringContaining("EXPIRED")]]);
});

test("a wait that was answered keeps its place", async () => {
  await start();
  await claim(b, "t");
  expect((await dieAfter(startClaim(a, "t", { wait: true }))).result).toBe("waiting");
  await claim(b, "u", { wait: true });
  await restart({ cutOff: false });
  await cluster.ask(b, "t", "release", LOCK);
  await pass(100);
  expect(heardBy(a, "t")).toContainEqual(expect.stringContaining("GRANTED"));
});

test("cut off, it keeps local claims out, and its thread is told before the ttl ends", async () => {
  await start();
  await dieAfter(startClaim(a, "t", { ttl: "10s" }));
  await restart({ cutOff: true });
  expect(await claim(a, "u", { shared: false })).toBe("busy");
  expect(await claim(a, "t"), "exit 69 would say that nothing is held").toBe("internal");
  expect(await claim(b, "t", { wait: true })).toBe("waiting");
  expect(heardBy(a, "t")).toEqual([]);
  await pass(10_000);
  expect(heardBy(a, "t")).toEqual([LOST]);
  expect(heardBy(b, "t")).toEqual([expect.stringContaining("GRANTED")]);
});

test("cut off, it can be released, with no flag", async () => {
  await start();
  await dieAfter(startClaim(a, "t"));
  await restart({ cutOff: true });
  const release = a.call("t", "release", LOCK, { resource: LOCK.resource });
  expect(outcomeOf(await cluster.finish(release))).toBe("unavailable");
  a.uplink.mend();
  await pass(10_000);
  expect((await lease()).held).toBe(false);
  expect(heardBy(a, "t")).toEqual([]);
});

test("one that was forced meanwhile is told as lost", async () => {
  await start();
  await dieAfter(startClaim(a, "t"));
  await cluster.ask(b, "t", "release", { ...LOCK, ...FORCE });
  await restart({ cutOff: false });
  expect(heardBy(a, "t")).toEqual([LOST]);
});

test.each([
  ["10s", 10_000],
  ["30m", 600_000],
])(
  "a grant that only `watch` has shown is told as lost before it passes on: %s",
  async (ttl, pickupMs) => {
    await start();
    await claim(b, "t");
    await claim(a, "t", { wait: true, ttl });
    await claim(b, "u", { wait: true });
    await pass(50);
    const watch = a.call("t", "watch", LOCK);
    void b.call("t", "release", LOCK);
    expect((await dieAfter(watch)).state).toBe("held");
    await restart({ cutOff: true });
    await pass(pickupMs);
    expect(heardBy(a, "t")).toEqual([LOST]);
  },
);

test("a longer wait has no intent, so it outlasts a crash and an outage", async () => {
  await start();
  await claim(b, "t");
  await claim(a, "t", { wait: true, ttl: "5s" });
  await pass(1_100);
  a.crash();
  await restart({ cutOff: true });
  await pass(10_000);
  a.uplink.mend();
  await pass(10_000);
  expect((await lease()).claim.waiters).toMatchObject([{ thread: "t", server: a.server }]);
  expect(heardBy(a, "t")).toEqual([]);
});

test("after exit 69, no restart takes up what the relay granted", async () => {
  await start();
  cableOf(a).down.silent = true;
  a.uplink.unreachable.add(cluster.relays[0]);
  const refused = startClaim(a, "t").then((call) => {
    a.crash();
    return call;
  });
  expect(outcomeOf(await cluster.finish(refused))).toBe("unavailable");
  expect((await lease()).held).toBe(true);
  a.uplink.mend();
  await restart({ cutOff: false });
  expect((await lease()).held).toBe(false);
});

test("a new store with an earlier clock gives no token that was shown and never stored", async () => {
  await start();
  b.crash();
  await pass(60_000);
  const { token } = (await dieAfter(startClaim(a, "t"))).claim;
  for (const relay of cluster.relays) relay.skew.offsetMs -= 3_600_000;
  cluster.loseStore();
  await pass(3_000);
  await restart({ cutOff: false });
  b.start();
  await pass(10_000);
  expect(heardBy(a, "t")).toEqual([LOST]);
  expect(
    resultOf(await cluster.ask(b, "t", "claim", { ...LOCK, reason: "work" })).claim.token,
  ).toBeGreaterThan(token);
});
