import { expect, test } from "vitest";
import { type CallRecord, resultOf } from "./history.ts";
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
import { tokenFor } from "./world/relay-host.ts";

const tookMs = ({ start, end }: CallRecord) => end - start;
const active = () => cluster.active ?? expect.unreachable();
const termId = () => active().relay.term?.id;

async function startWithStandby() {
  await start({ relays: 2 });
  await pass(2_000);
}

function elect(leader: "killed" | "frozen", ms: number) {
  cluster.nats.leaderless = leader;
  cluster.scheduler.after(ms, () => {
    cluster.nats.leaderless = undefined;
  });
}

test.each([
  ["crash", 400],
  ["freeze", 1_000],
] as const)("a claim waits for the standby, when the relay has a %s", async (fault, withinMs) => {
  await startWithStandby();
  active()[fault]();
  const call = await cluster.finish(startClaim(a, "t"));
  expect(outcomeOf(call)).toBe("held");
  expect(tookMs(call)).toBeLessThan(withinMs);
});

test.each(["killed", "frozen"] as const)(
  "the term and its calls outlast the election after a leader is %s",
  async (leader) => {
    await startWithStandby();
    const term = termId();
    elect(leader, 8_500);
    const early = startClaim(a, "t");
    await pass(4_000);
    b.crash();
    b.start();
    const calls = await cluster.finish(Promise.all([early, startClaim(b, "t")]));
    expect(calls.map(outcomeOf)).toEqual(["held", "busy"]);
    expect(tookMs(calls[0])).toBeLessThan(8_800);
    expect(termId()).toBe(term);
  },
);

test("a relay that pauses for 0.6 s keeps its term and its connections", async () => {
  await startWithStandby();
  const [relay, term, cable] = [active(), termId(), cableOf(a)];
  relay.freeze();
  const call = startClaim(a, "t");
  await pass(600);
  relay.thaw();
  expect(outcomeOf(await cluster.finish(call))).toBe("held");
  await pass(6_000);
  expect([termId(), cableOf(a) === cable]).toEqual([term, true]);
});

test("a standby that was itself paused, or is slow to load, replaces no relay that answers", async () => {
  await startWithStandby();
  const [relay, term] = [active(), termId()];
  const standby = cluster.relays.find((one) => one !== relay);
  standby.freeze();
  await pass(5_000);
  standby.thaw();
  await pass(1_000);
  relay.freeze();
  // Before the standby starts to load.
  await pass(200);
  cluster.nats.weather = { troubles: ["slow"], odds: 1 };
  await pass(1_000);
  relay.thaw();
  cluster.nats.weather.odds = 0;
  await pass(10_000);
  expect(termId()).toBe(term);
});

test("what was carried out as the relay died is answered, and happens once", async () => {
  await startWithStandby();
  const OTHER = { ...LOCK, resource: "lock:b" };
  await claim(a, "u", OTHER);
  await claim(b, "u", { ...OTHER, wait: true });
  cableOf(a).down.silent = true;
  const calls = Promise.all([
    startClaim(a, "t"),
    a.call("u", "release", OTHER),
    a.call("t", "done", { to: ["t@b"], ref: "lock:m", evidence: "m1" }),
  ]);
  await pass(100);
  active().crash();
  const [claimed, released, sent] = await cluster.finish(calls);
  expect([outcomeOf(claimed), outcomeOf(released), sent.answer?.ok]).toEqual([
    "held",
    "released",
    true,
  ]);
  expect((await lease()).claim.token).toBe(resultOf(claimed).claim.token);
  await pass(500);
  expect(heardBy(b, "t")).toHaveLength(1);
  expect(heardBy(b, "u")).toEqual([expect.stringContaining("GRANTED")]);
});

test("a release that a failover outlasts says that its claim had run out", async () => {
  await startWithStandby();
  await claim(a, "t", { ttl: "1s" });
  a.uplink.partition([active()]);
  const released = a.call("t", "release", LOCK);
  await pass(2_000);
  await claim(b, "t");
  active().crash();
  expect(outcomeOf(await cluster.finish(released))).toBe("not_held");
});

test("of two releases around a renewal's late answer, one is answered that it released", async () => {
  await startWithStandby();
  await claim(a, "t");
  elect("frozen", 200);
  const renewal = startClaim(a, "t");
  await pass(50);
  cableOf(a).up.silent = true;
  const first = a.call("t", "release", LOCK);
  expect(outcomeOf(await cluster.finish(renewal))).toBe("held");
  const second = a.call("t", "release", LOCK);
  await pass(50);
  active().crash();
  const calls = await cluster.finish(Promise.all([first, second]));
  expect(calls.map(outcomeOf)).toEqual(["released", "not_held"]);
});

test("of two releases around a claim's late answer, one is answered that it released", async () => {
  await startWithStandby();
  elect("frozen", 200);
  const claimed = startClaim(a, "t");
  await pass(50);
  const first = a.call("t", "release", LOCK);
  cableOf(a).down.plan = [undefined, "late"];
  expect(outcomeOf(await cluster.finish(claimed))).toBe("held");
  cableOf(a).up.silent = true;
  const second = a.call("t", "release", LOCK);
  await cluster.finish(first);
  active().crash();
  const calls = await cluster.finish(Promise.all([first, second]));
  expect(calls.map(outcomeOf)).toEqual(["released", "not_held"]);
});

test("a thread that leaves a frozen relay has left its successor", async () => {
  await startWithStandby();
  await claim(a, "t");
  active().freeze();
  expect(resultOf(await cluster.ask(a, "t", "leave"))).toEqual({ left: true, released: 1 });
  expect((await lease()).held).toBe(false);
  expect(resultOf(await cluster.ask(b, null, "peers"))).toHaveLength(3);
});

test("a forced release is not repeated, as that would end the next holder's claim", async () => {
  await startWithStandby();
  await claim(b, "t");
  await claim(b, "u", { wait: true });
  cableOf(a).down.silent = true;
  const forced = a.call("t", "release", { ...LOCK, ...FORCE });
  await pass(100);
  active().crash();
  expect(outcomeOf(await cluster.finish(forced))).toBe("unavailable");
  expect((await lease()).claim.holder_thread).toBe("u");
});

test("a failover that does not end fails its calls in time, and later ones at once", async () => {
  await startWithStandby();
  await claim(a, "u", { resource: "lock:b", ttl: "5s" });
  elect("killed", 60_000);
  const first = startClaim(a, "t");
  await pass(5_000);
  expect(heardBy(a, "u")).toEqual([expect.stringContaining("EXPIRED")]);
  expect(outcomeOf(await cluster.finish(first))).toBe("unavailable");
  await pass(1_000);
  const later = await cluster.finish(startClaim(a, "t"));
  expect(outcomeOf(later)).toBe("unavailable");
  expect(tookMs(later)).toBeLessThan(100);
  await pass(60_000);
  expect((await lease()).held).toBe(false);
});

test("nothing waits for a relay that has no standby", async () => {
  await start();
  active().crash();
  const call = await cluster.finish(startClaim(a, "t"));
  expect(outcomeOf(call)).toBe("unavailable");
  expect(tookMs(call)).toBeLessThan(100);
});

test("a server that starts while a relay is frozen finds the one that has taken over", async () => {
  await startWithStandby();
  const url = cluster.relays.map((one) => one.url);
  if (url[0] !== active().url) url.reverse();
  await cluster.ask(a, null, "connect", { url: url.join(), token: tokenFor("a") });
  active().freeze();
  a.crash();
  a.start();
  expect(await claim(a, "t")).toBe("held");
});

test("the guard waits for a failover, and lets a holder merge", async () => {
  await startWithStandby();
  const resource = "pr:o/r#7";
  await claim(a, "t", { resource });
  const actions = [{ verb: "merge", resource, claimed: [], released: [], forced: false }];
  const input = { inherited: { thread: "t", holds: [], hosted: false }, actions, paths: [] };
  active().freeze();
  const { answer } = await cluster.ask(a, null, "hook.guard", input);
  expect(answer).toMatchObject({ ok: true, result: { refusal: null } });
});
