import { expect, test } from "vitest";
import { encodeInvite } from "../../packages/base/protocol/invite.ts";
import { type Credential, readToken } from "../../packages/base/protocol/token.ts";
import { times } from "../guards/frames.ts";
import { resultOf } from "./history.ts";
import { a, b, cableOf, claim, cluster, LOCK, outcomeOf, pass, start } from "./script.ts";
import { FIRST_KEY, tokenFor } from "./world/keyring.ts";
import { Machine } from "./world/machine.ts";

// Invites, the renewal of tokens, and the rotation of the key that signs them.

const wall = () => cluster.relays[0].process.clock.wall();
const urls = () => cluster.relays.map(({ url }) => url);
const tokenOf = ({ program }: Machine) => program.services.link.config?.token ?? "";
const keyOf = (machine: Machine) => tokenOf(machine).split(".")[2];
const relayOf = async (machine: Machine) =>
  resultOf(await cluster.ask(machine, null, "status")).relay;
const heartbeat = async (machine: Machine) =>
  outcomeOf(await cluster.ask(machine, "t", "heartbeat", LOCK));

function inviteFor(server: string) {
  const terms = { issuedAt: wall(), expiresAt: wall() + 3_600_000, lifeMs: 1e9 };
  return encodeInvite({
    urls: urls(),
    ca: null,
    token: tokenFor(server, { ...terms, use: "once" }),
  });
}

function newMachine(name: string, server = name) {
  const machine = new Machine(cluster, name, server);
  cluster.machines.push(machine);
  machine.start();
  return machine;
}

/** "ok", or why not. */
async function connect(machine: Machine, input: Record<string, unknown>) {
  const { answer } = await cluster.ask(machine, null, "connect", input);
  return answer?.ok ? "ok" : answer?.error.message;
}

const withToken = (machine: Machine, more: Partial<Credential>, key?: string) => ({
  url: urls().join(),
  token: tokenFor(machine.server, more, key),
});

const faults = ["server", "relay", "link"] as const;
const atEachStep = (steps: number) =>
  faults.flatMap((victim) => times(steps, (step) => [victim, step] as const));

/** Strikes after `steps` steps of the victim, and mends it. */
async function strike(victim: (typeof faults)[number], steps: number, machine: Machine) {
  const host = victim === "relay" ? (cluster.active ?? cluster.relays[0]) : machine;
  let hasStruck = false;
  host.process.afterSteps(steps, () => {
    hasStruck = true;
    if (victim === "link") machine.uplink.cable?.cut();
    else host.crash("vanished");
  });
  await cluster.scheduler.runUntil(() => hasStruck);
  await pass(20_000);
  host.start();
  await pass(10_000);
}

test.each(atEachStep(24))(
  "a fault of the %s %i steps into an invite strands nobody, and lets no second home in",
  async (victim, steps) => {
    await start({ relays: 2, servers: 1 });
    const [machine, url] = [newMachine("new"), inviteFor("new")];
    const first = machine.call(null, "connect", { url });
    await strike(victim, steps, machine);
    await cluster.finish(first);
    const thief = newMachine("thief", "new");
    if (cluster.active?.relay.term?.state.servers.has("new")) {
      expect(await connect(thief, { url, take_over: true })).toContain("invite has been used");
    }
    expect(await connect(machine, { url })).toBe("ok");
    expect(readToken(tokenOf(machine))).toMatchObject({ use: undefined, lifeMs: 1e9 });
    expect(await connect(thief, { url, take_over: true })).toContain("invite has been used");
  },
);

test("of two homes that race with one invite, one gets in", async () => {
  await start();
  const url = inviteFor("new");
  const racers = [newMachine("x", "new"), newMachine("y", "new")];
  const calls = racers.map((one) => one.call(null, "connect", { url, take_over: true }));
  const answers = await cluster.finish(Promise.all(calls));
  expect(answers.filter(({ answer }) => answer?.ok)).toHaveLength(1);
});

test("a token is renewed on its connection, unless it is final", async () => {
  await start();
  const expiresAt = wall() + 30_000;
  expect(await connect(a, withToken(a, { issuedAt: 2, expiresAt, lifeMs: 30_000 }))).toBe("ok");
  expect(await connect(b, withToken(b, { issuedAt: 2, expiresAt }))).toBe("ok");
  await claim(a, "t");
  const cable = cableOf(a);
  await cluster.finish(cluster.admin({ op: "rotateKey" }));
  await pass(120_000);
  expect(cableOf(a)).toBe(cable);
  expect(await heartbeat(a)).toBe("held");
  expect(await relayOf(b)).toMatchObject({
    state: "refused",
    why: expect.stringMatching(/expired/),
  });
});

test.each(atEachStep(12))(
  "a fault of the %s %i steps into a renewal leaves a token that works",
  async (victim, steps) => {
    await start({ relays: 2, servers: 1 });
    const terms = { issuedAt: 2, expiresAt: wall() + 60_000, lifeMs: 60_000 };
    expect(await connect(a, withToken(a, terms))).toBe("ok");
    await claim(a, "t");
    let isAsked = false;
    a.uplink.tamper = (text) => {
      isAsked ||= text.includes('"renew"');
      return text;
    };
    await cluster.scheduler.runUntil(() => isAsked);
    await strike(victim, steps, a);
    await pass(60_000);
    expect(await heartbeat(a)).toBe("held");
  },
);

test("a revocation that is heard of late covers the renewals since", async () => {
  await start();
  await connect(a, withToken(a, { issuedAt: wall(), expiresAt: wall() + 30_000, lifeMs: 30_000 }));
  const at = wall();
  await pass(60_000);
  await cluster.finish(
    cluster.admin({ op: "revoke", server: "a", at, release: false, again: true }),
  );
  await pass(10_000);
  expect(await relayOf(a)).toMatchObject({ state: "refused", cause: "revoked" });
});

test.each(atEachStep(14))(
  "a fault of the %s %i steps into a rotation of the key cuts nobody off",
  async (victim, steps) => {
    await start({ relays: 2 });
    await claim(a, "t");
    await pass(1_000);
    const rotated = cluster.admin({ op: "rotateKey" });
    await strike(victim, steps, a);
    await cluster.finish(rotated);
    expect(await heartbeat(a)).toBe("held");
    const keys = [...cluster.relays.map(({ keys }) => keys.id), keyOf(a), keyOf(b)];
    expect(new Set(keys).size).toBe(1);
    if (victim !== "relay") expect(keys[0]).not.toBe(FIRST_KEY);
  },
);

test("a replaced key lets in only a home that has the name, and was not revoked", async () => {
  await start({ servers: 3 });
  const [, , c] = cluster.machines;
  await pass(1_000);
  await cluster.finish(
    cluster.admin({ op: "revoke", server: "c", at: 5, release: true, again: false }),
  );
  a.crash();
  await cluster.finish(cluster.admin({ op: "rotateKey" }));
  for (const forger of [newMachine("x", "a"), newMachine("y"), c]) {
    const forged = { ...withToken(forger, { issuedAt: forger === c ? 9 : 1 }), take_over: true };
    expect(await connect(forger, forged)).toContain("has since been replaced");
  }
  a.start();
  await pass(1_000);
  expect([await claim(a, "t"), keyOf(a)]).toEqual(["held", cluster.relays[0].keys.id]);
});

test("a store that has lost the secrets trusts no replaced key, and learns the new one", async () => {
  await start({ relays: 2 });
  const standby = cluster.relays.find((relay) => relay !== cluster.active) ?? expect.unreachable();
  for (const host of [standby, a]) host.crash();
  await cluster.finish(cluster.admin({ op: "rotateKey" }));
  await pass(1_000);
  cluster.loseStore();
  await pass(5_000);
  cluster.active?.crash();
  for (const host of [standby, a]) host.start();
  await pass(15_000);
  expect([(await relayOf(a)).cause, (await relayOf(b)).state]).toEqual(["token", "connected"]);
});

test("a relay and a store from before a rotation get the new key from a standby", async () => {
  await start({ relays: 2 });
  const [restored, standby] = cluster.relays;
  const oldKeys = restored.keys.copy();
  await claim(a, "t");
  await cluster.finish(cluster.admin({ op: "rotateKey" }));
  await pass(3_000);
  for (const relay of cluster.relays) relay.crash();
  cluster.loseStore();
  restored.keys = oldKeys;
  restored.start();
  await pass(3_000);
  expect((await relayOf(a)).state).toBe("refused");
  standby.start();
  await pass(10_000);
  expect([(await relayOf(a)).state, restored.keys.id]).toEqual(["connected", standby.keys.id]);
});
