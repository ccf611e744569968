import { expect, test } from "vitest";
import { DirectClient } from "../guards/direct.ts";
import { times } from "../guards/frames.ts";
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
} from "./script.ts";
import { FIRST_KEY } from "./world/keyring.ts";
import type { Machine } from "./world/machine.ts";
import { rehearse } from "./world/rehearsal.ts";
import { tokenFor } from "./world/relay-host.ts";

// Which home has a name, and what one server's word can do to the others.

const OTHER = { resource: "lock:other" };

const heartbeat = async (machine: Machine) =>
  outcomeOf(await cluster.ask(machine, "t", "heartbeat", LOCK));
const relayOf = async (machine: Machine) =>
  resultOf(await cluster.ask(machine, null, "status")).relay;

async function restartRelay() {
  cluster.relays[0].crash();
  await pass(10);
  cluster.relays[0].start();
  await pass(2_000);
}

test.each(
  times(16, (steps) => steps).flatMap((steps) => [
    ["server", steps] as const,
    ["relay", steps] as const,
  ]),
)(
  "a crash of the %s %i steps into a connection and its new secret locks nobody out",
  async (victim, steps) => {
    await start();
    await claim(a, "t");
    await pass(100);
    const host = victim === "server" ? a : cluster.relays[0];
    cableOf(a).cut();
    host.process.afterSteps(steps, () => host.crash("vanished"));
    await cluster.scheduler.runUntil(() => !host.process.alive);
    host.start();
    await pass(15_000);
    expect(await heartbeat(a)).toBe("held");
  },
);

test("a hello that comes late does not void the secret that its home has been given since", async () => {
  await start();
  const [relay] = cluster.relays;
  const accept = relay.relay.accept.bind(relay.relay);
  let hello = "";
  relay.relay.accept = (socket) => {
    const session = accept(socket);
    const receive = session.receive.bind(session);
    session.receive = (text) => {
      hello ||= text;
      // The home stores its new secret, and the relay never hears so.
      if (text.includes('"renewSecret"')) a.crash();
      else receive(text);
    };
    return session;
  };
  await pass(100);
  cableOf(a).cut();
  await cluster.scheduler.runUntil(() => !a.process.alive);
  relay.relay.accept = accept;
  await pass(100);
  expect((await DirectClient.connect(cluster, "a", JSON.parse(hello))).items).toContainEqual({
    type: "synced",
  });
  a.start();
  await pass(5_000);
  expect(await claim(a, "t")).toBe("held");
});

test("a copy of a running machine is refused, also after a failover and a wipe", async () => {
  await start({ relays: 2 });
  await claim(a, "t");
  await pass(5_000);
  const copy = cluster.addCopy(a);
  copy.start();
  expect(await claim(copy, "t")).toBe("unauthorized");
  expect((await relayOf(copy)).why).toContain("a copy of this home has the name a");
  expect(heardBy(copy, "t")).toEqual([expect.stringContaining("refuses this home its name")]);
  expect([await heartbeat(a), heardBy(a, "t")]).toEqual(["held", []]);

  a.crash();
  cluster.active?.crash();
  await pass(10_000);
  expect(await claim(copy, "t")).toBe("unauthorized");
  cluster.loseStore();
  await pass(10_000);
  expect(await claim(copy, "t")).toBe("unauthorized");
  a.start();
  await pass(1_000);
  expect(await claim(a, "t")).toBe("held");
});

test("a copy is refused once its original has claimed anything, though that one is cut off", async () => {
  await start();
  await pass(5_000);
  const copy = cluster.addCopy(a);
  await claim(a, "t");
  await pass(100);
  a.uplink.partition();
  await pass(15_000);
  copy.start();
  expect(await claim(copy, "t")).toBe("unauthorized");
  expect(await claim(b, "t")).toBe("busy");
});

test("of two homes that were copied at rest, the first to connect has the name", async () => {
  await start();
  await pass(5_000);
  a.crash();
  const copy = cluster.addCopy(a);
  copy.start();
  expect(await claim(copy, "t")).toBe("held");
  await pass(100);
  copy.crash();
  a.start();
  expect(await claim(a, "t")).toBe("unauthorized");
  await cluster.finish(cluster.connect(a, true));
  // The copy's thread may still count on it.
  expect(await claim(a, "t")).toBe("busy");
});

test.each([false, true])(
  "a new home gets neither name nor mail unasked (wiped: %s)",
  async (wiped) => {
    await start();
    await pass(100);
    a.crash();
    await send(b, "t@a");
    if (wiped) cluster.loseStore();
    await pass(3_000);
    const twin = cluster.addTwin(a);
    expect(codeOf(await cluster.finish(cluster.connect(twin)))).toBe("unauthorized");
    a.start();
    await pass(1_000);
    expect([heardBy(twin, "t").length, heardBy(a, "t").length]).toEqual([0, 1]);
  },
);

test.each([
  ["a restored backup", false, false],
  ["a restored backup, across a restart of the relay", false, true],
  ["a copy of the files", true, false],
  ["a copy of the files, across a restart of the relay", true, true],
])(
  "a machine that is back from %s is refused, and nobody else notices",
  async (_, copies, restarts) => {
    await start({ servers: 3 });
    // A relay that waited for every server would wait for this one.
    cluster.machines[2].crash();
    await claim(b, "t");
    await claim(b, "u", { wait: true });
    const files = copies ? cluster.nats.backUp() : undefined;
    await claim(a, "t", OTHER);
    const { relay: store } = await lease();
    await cluster.finish(rehearse(cluster, a, files));
    if (restarts) await restartRelay();

    expect(codeOf(await cluster.finish(cluster.connect(a)))).toBe("unauthorized");
    expect(codeOf(await cluster.finish(cluster.connect(a, true)))).toBeUndefined();
    expect((await lease()).relay).toBe(store);
    expect(await claim(a, "t")).toBe("busy");
    expect(heardBy(b, "u")).toEqual([]);
    await cluster.ask(b, "t", "release", LOCK);
    expect(heardBy(b, "u")).toEqual([expect.stringContaining("GRANTED")]);
  },
);

test.each([false, true])(
  "a sender hears of a delivery whose receipt went to a rehearsal (on a copy of the files: %s)",
  async (copies) => {
    await start();
    await send(b, "t@a");
    await pass(100);
    a.uplink.partition([cluster.relays[0]]);
    void (await cluster.ask(a, "t", "recv")).handover?.written();
    await pass(10);
    await cluster.finish(rehearse(cluster, a, copies ? cluster.nats.backUp() : undefined));
    a.uplink.mend();
    await cluster.finish(cluster.connect(a, true));
    await pass(500);
    expect(resultOf(await cluster.ask(b, null, "log"))).toMatchObject([{ state: "delivered" }]);
  },
);

test("a machine that is pointed at an old copy of the files gets no more time from it", async () => {
  await start();
  await claim(a, "t", { ttl: "5s" });
  const files = cluster.nats.backUp();
  await claim(a, "t", OTHER);
  // The copy does not count this time, and the live relay does.
  await pass(4_000);
  await cluster.finish(rehearse(cluster, a, files));
  await pass(1_500);
  expect(await claim(b, "t")).toBe("held");
  expect(heardBy(a, "t")).toContainEqual(expect.stringMatching(/lock:a.*LOST/));
});

test("a machine that is given other URLs for its store keeps its claims", async () => {
  await start({ relays: 2 });
  await claim(a, "t");
  cluster.active?.crash();
  await pass(10_000);
  const moved = { url: cluster.active?.url ?? "", token: tokenFor("a") };
  expect(codeOf(await cluster.ask(a, null, "connect", moved))).toBeUndefined();
  cableOf(a).cut();
  await pass(2_000);
  expect([await heartbeat(a), heardBy(a, "t")]).toEqual(["held", []]);
});

test("a store that was put back keeps its claims, and grants none while a server may hold more", async () => {
  await start({ servers: 3 });
  const [, , c] = cluster.machines;
  await claim(b, "t");
  const backup = cluster.nats.backUp();
  await claim(c, "t", OTHER);
  await claim(a, "t", { resource: "lock:witness" });
  c.uplink.partition();
  cluster.loseStore(backup);
  await pass(5_000);
  expect(await claim(a, "u", OTHER)).toBe("unavailable");

  c.uplink.mend();
  await pass(15_000);
  expect(heardBy(c, "t")).toEqual([expect.stringContaining("LOST")]);
  expect(await claim(a, "u", OTHER)).toBe("held");
  expect([await heartbeat(b), heardBy(b, "t")]).toEqual(["held", []]);
});

test("a server that misreports what it has seen ends no claim, and is heeded once a term", async () => {
  await start();
  await claim(b, "t");
  const misreport = async () => {
    const { relay: store } = await lease();
    const past = { term: "none", formerStores: [store] };
    const seen = { store: "other", batch: 1, token: 0, number: 0, past };
    const secrets = [{ space: FIRST_KEY, server: "x", secret: "made up" }];
    const client = await DirectClient.connect(cluster, "x", { seen, secrets });
    client.send([{ op: "reconciled" }]);
    await pass(2_000);
    return (await lease()).relay !== store;
  };
  expect([await misreport(), await misreport()]).toEqual([true, false]);
  expect([await heartbeat(b), heardBy(b, "t")]).toEqual(["held", []]);
});
