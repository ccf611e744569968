import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Deployment } from "../chaos/deployment.ts";
import { backUp, restore, wipe } from "../chaos/faults.ts";
import { PATIENCE } from "../support/patience.ts";
import type { ServerProcess } from "../support/server.ts";

// One cluster, two relays and two servers serve the whole file.
const PATIENT = PATIENCE.expect.poll;
const SLOTS = 64;

const deployment = new Deployment({ servers: 2, slots: SLOTS });
let a: ServerProcess;
let b: ServerProcess;

beforeAll(async () => {
  [a, b] = (await deployment.start()).servers;
  for (const server of [a, b]) await server.call("t", "join", { description: "tests" });
});
beforeEach(async () => {
  await deployment.cluster.settled();
  expect(await deployment.serves()).toBe(true);
});
afterAll(() => deployment.close());

/** Repeats a call that met an outage, as its error says to. */
async function insist(server: ServerProcess, op: string, resource: string, more = {}) {
  const attempt = async () => {
    const answer = await server.shared("t", op, resource, more);
    if (["unavailable", "blind"].includes(answer.result)) throw new Error("no service");
    return answer;
  };
  return vi.waitFor(attempt, { ...PATIENT, interval: 100 });
}

const holderOf = async (resource: string) => (await insist(b, "lease", resource)).claim;
const activeRelay = () => vi.waitUntil(() => deployment.activeRelay(), PATIENT);
const harmStore = (harm) => harm(deployment.cluster.nodes, 0, deployment);
const setLinks = (server: ServerProcess, fault) =>
  deployment.links.get(server)?.map((proxy) => proxy.set(fault));

async function noticesTo(server: ServerProcess, resource: string, news: string) {
  const { result } = await server.call(null, "log", { to: "t", n: 1_000 });
  return result.filter(({ fields }) => fields.includes(`"${resource}"`) && fields.includes(news));
}

test("a standby takes over from a killed relay, with every claim, wait and token", async () => {
  const { claim } = await insist(a, "claim", "lock:kept");
  await insist(b, "claim", "lock:kept", { wait: true });
  const first = await activeRelay();
  await first.stop("SIGKILL");

  expect(await holderOf("lock:kept")).toMatchObject({
    holder_server: "s1",
    token: claim.token,
    waiters: [{ server: "s2" }],
  });
  expect(await activeRelay()).not.toBe(first);
  expect((await insist(a, "claim", "lock:next")).claim.token).toBeGreaterThan(claim.token);
  await deployment.startRelay(first);
});

test("a relay that wakes after a standby took over stands by, and undoes nothing", async () => {
  await insist(a, "claim", "lock:moved");
  const frozen = await activeRelay();
  frozen.child?.kill("SIGSTOP");
  // This waits in the frozen relay's socket, and is granted by the standby long before it wakes.
  expect((await a.shared("t", "claim", "lock:late")).result).toBe("held");
  await insist(a, "release", "lock:late");
  await insist(a, "release", "lock:moved");
  expect((await insist(b, "claim", "lock:moved")).result).toBe("held");

  frozen.log = "";
  frozen.child?.kill("SIGCONT");
  await expect.poll(() => frozen.log).toContain('"role":"standby"');
  expect(await holderOf("lock:moved")).toMatchObject({ holder_server: "s2" });
  expect(await holderOf("lock:late")).toBe(null);
});

test("stale replica: while nodes that missed a hand-over restart, lease never names the old holder", async () => {
  await insist(a, "claim", "lock:replica");
  const leader = await deployment.cluster.journalLeader();
  const [behind] = deployment.cluster.nodes.filter((node) => node !== leader);
  await behind.kill();
  await insist(a, "release", "lock:replica");
  await insist(b, "claim", "lock:replica");

  const seen = new Set<string>();
  let restarted = false;
  const restarting = Promise.all([behind.restart(), leader.restart()]).then(async () => {
    await deployment.cluster.settled();
    await deployment.serves();
    restarted = true;
  });
  const look = async () => {
    const last = restarted;
    const lease = await a.shared(null, "lease", "lock:replica");
    seen.add(lease.result ?? lease.claim?.holder_server ?? "nobody");
    return last && lease.held;
  };
  await expect.poll(look, { interval: 20 }).toBe(true);
  await restarting;
  expect([...seen].filter((answer) => answer !== "blind")).toEqual(["s2"]);
});

test("watch dies silently: a waiter is granted, once, after all of NATS has restarted", async () => {
  await insist(a, "claim", "lock:watched");
  expect((await insist(b, "claim", "lock:watched", { wait: true })).result).toBe("waiting");
  await Promise.all(deployment.cluster.nodes.map((node) => node.restart()));
  await insist(a, "release", "lock:watched");

  await expect.poll(() => noticesTo(b, "lock:watched", "GRANTED")).toHaveLength(1);
  setLinks(b, "cut");
  setLinks(b, "none");
  expect(await holderOf("lock:watched")).toMatchObject({ holder_server: "s2", pickup: true });
  expect(await noticesTo(b, "lock:watched", "GRANTED")).toHaveLength(1);
});

test("laps of the ring later, a relay starts from a snapshot though a node is frozen", async () => {
  const { cluster } = deployment;
  const connection = await connect({ servers: cluster.urls, token: cluster.token });
  onTestFinished(() => connection.close());
  const { streams } = await jetstreamManager(connection, { checkAPI: false });
  const count = async (subjects_filter: string) =>
    Object.keys((await streams.info("OBJ_bus-short", { subjects_filter })).state.subjects ?? {})
      .length;
  const leftOver = async () =>
    (await count("$O.bus-short.C.>")) - (await count("$O.bus-short.M.>"));
  // A save that an earlier test cut off leaves its chunks for an hour.
  const abandoned = await vi.waitFor(leftOver, PATIENT);

  const { claim } = await insist(a, "claim", "lock:old");
  for (let i = 0; i < 3 * SLOTS; i++) await insist(a, "lease", "lock:old");
  await expect.poll(() => count("$O.bus-short.M.>")).toBe(2);
  await expect.poll(leftOver).toBeLessThanOrEqual(abandoned);

  const frozen = await cluster.leaderOf("OBJ_bus-short");
  await frozen.kill("SIGSTOP");
  onTestFinished(() => frozen.kill("SIGCONT"));
  const first = await activeRelay();
  await first.stop("SIGKILL");
  expect(await holderOf("lock:old")).toMatchObject({ holder_server: "s1", token: claim.token });
  await deployment.startRelay(first);
});

test("NATS's files restored from an old copy are not served: holders are told, and tokens rise", async () => {
  await insist(a, "claim", "lock:restored");
  await harmStore(backUp);
  await insist(a, "release", "lock:restored");
  const { claim } = await insist(b, "claim", "lock:restored");
  const before = (await insist(b, "lease", "lock:restored")).relay;

  await harmStore(restore);
  const lease = await insist(a, "lease", "lock:restored");
  expect(lease.held).toBe(false);
  expect(lease.relay).not.toBe(before);
  await expect.poll(() => noticesTo(b, "lock:restored", "LOST")).toHaveLength(1);
  expect((await insist(a, "claim", "lock:restored")).claim.token).toBeGreaterThan(claim.token);
});

test("a copy of a store that has since been replaced is not served either", async () => {
  const { relay: before } = await insist(b, "lease", "lock:restored");
  await harmStore(restore);
  const lease = await insist(b, "lease", "lock:restored");
  expect(lease.held).toBe(false);
  expect([before, "short"]).not.toContain(lease.relay);
});

test("after a wipe, a standby that never served grants nothing until an absent holder is told", async () => {
  const active = await activeRelay();
  const [standby] = deployment.relays.filter((relay) => relay !== active);
  await standby.stop();
  rmSync(join(standby.data, "servers"), { recursive: true });
  await deployment.startRelay(standby);
  await expect.poll(() => readdirSync(join(standby.data, "servers"))).toEqual(["s1", "s2"]);
  const { claim } = await insist(a, "claim", "lock:wiped");
  setLinks(a, "cut");
  await b.call("t", "note", { to: "t@s1", body: "sent before the wipe" });
  await active.stop("SIGKILL");
  await harmStore(wipe);

  const refusal = async () =>
    (await b.call("t", "claim", { resource: "lock:wiped", reason: "r", shared: true })).error;
  await expect.poll(refusal).toMatchObject({
    code: "unavailable",
    message: expect.stringContaining("threads on s1 may still count"),
  });
  setLinks(a, "none");
  expect((await insist(b, "claim", "lock:wiped")).claim.token).toBeGreaterThan(claim.token);
  expect(await noticesTo(a, "lock:wiped", "LOST")).toHaveLength(1);
  await expect
    .poll(async () => (await a.call(null, "log", { kind: "note" })).result)
    .toHaveLength(1);
});
