import { expect, test } from "vitest";
import { DirectClient } from "../guards/direct.ts";
import { ANY_KEY, join, packed, times } from "../guards/frames.ts";
import { resultOf } from "./history.ts";
import { a, b, cableOf, cluster, pass, start } from "./script.ts";
import type { Machine } from "./world/machine.ts";
import { loseKey } from "./world/seals.ts";

// Changed keys, and a relay that misbehaves.

/** The run's own checks allow none of a key that no server has. */
const FORGET_ANNOUNCEMENTS = "DELETE FROM events WHERE type = 'bus.sealing.changed'";

let texts = 0;

async function write(from: Machine, to: string[], thread = "t") {
  const evidence = `m${++texts}`;
  const call = await cluster.ask(from, thread, "done", { to, ref: "lock:m", evidence });
  return resultOf(call) && evidence;
}

const textsFor = (machine: Machine, thread = "t") =>
  machine
    .messages()
    .filter(({ recipient, sender }) => recipient === thread && sender !== "bus")
    .map(({ fields }) => JSON.parse(fields).evidence);

const noticesFor = (machine: Machine, thread = "t") =>
  machine
    .messages()
    .filter(({ recipient, sender }) => recipient === thread && sender === "bus")
    .map(({ body }) => body?.split(":")[0]);

const waitingAtRelay = () => cluster.active?.relay.term?.state.messages.size;

/** The run's own checks know only the messages that reached their recipients whole. */
function forgetMessages() {
  for (const { disk } of cluster.machines) disk.db.exec("DELETE FROM messages");
  cluster.history.calls.length = 0;
}

async function takeOver(machine: Machine) {
  const twin = cluster.addTwin(machine);
  for (const thread of ["t", "u"]) await cluster.ask(twin, null, "thread.add", { thread });
  await cluster.finish(cluster.enrol(twin, true));
  await pass(500);
  return twin;
}

test("a new home gets the mail that waited, once and in order, and no other", async () => {
  await start({ servers: 3 });
  const c = cluster.machines[2];
  await write(a, ["t@b"]);
  await pass(100);
  b.crash();
  const waiting = [await write(a, ["t@b", "u@b", "t@c"]), await write(a, ["t@b"])];
  const twin = await takeOver(b);
  const later = await write(a, ["t@b"]);
  await pass(500);
  expect(textsFor(twin)).toEqual([...waiting, later]);
  expect([textsFor(twin, "u"), textsFor(c)]).toEqual([[waiting[0]], [waiting[0]]]);
  expect(waitingAtRelay()).toBe(0);
});

test("a changed key is an event and in status, and each thread that it concerns is told once", async () => {
  await start();
  await write(a, ["t@b"]);
  b.crash();
  const twin = await takeOver(b);
  expect([noticesFor(a), noticesFor(a, "u")]).toEqual([["KEY CHANGED"], []]);
  await write(twin, ["t@a", "u@a"]);
  await write(twin, ["u@a"]);
  await pass(100);
  expect([noticesFor(a), noticesFor(a, "u")]).toEqual([["KEY CHANGED"], ["KEY CHANGED"]]);
  const forU = a.messages().filter(({ recipient }) => recipient === "u");
  expect(forU.map(({ sender }) => sender)).toEqual(["bus", "t@b", "t@b"]);

  const { entries } = resultOf(await cluster.ask(a, null, "events", { type: "bus.sealing" }));
  const { others } = resultOf(await cluster.ask(a, null, "status")).sealing;
  expect(others).toEqual([{ server: "b", key: expect.any(String), changed: expect.any(String) }]);
  expect(entries).toMatchObject([{ envelope: { payload: { server: "b", key: others[0].key } } }]);
});

test("mail for a new key waits for a sender that is away, and counts as the recipient's backlog", async () => {
  await start();
  b.crash();
  const text = await write(a, ["t@b"]);
  await pass(100);
  a.crash();
  const twin = await takeOver(b);
  expect(twin.messages()).toEqual([]);
  expect(cluster.active?.relay.term?.state.undelivered.get("b")).toBe(1);
  a.start();
  await pass(2_000);
  expect(textsFor(twin)).toEqual([text]);
});

test("mail that neither end can open fails to both", async () => {
  await start();
  b.crash();
  await write(a, ["t@b"]);
  await pass(100);
  a.crash();
  const recipient = await takeOver(b);
  const sender = await takeOver(a);
  expect(noticesFor(sender)).toEqual(["UNDELIVERED"]);
  expect(resultOf(await cluster.ask(recipient, null, "deadletter.list"))).toHaveLength(1);
  expect(waitingAtRelay()).toBe(0);
  forgetMessages();
});

test.each([
  ["recipient", "b", ["UNDELIVERED"], 0],
  ["sender", "a", [], 1],
])("returned mail does not vanish when its %s is retired", async (_, server, notices, dead) => {
  await start();
  b.crash();
  await write(a, ["t@b"]);
  await pass(100);
  a.crash();
  const twin = await takeOver(b);
  const revocation = { server, at: 8e12, release: true, forgotten: server === "a" };
  await cluster.finish(Promise.resolve(cluster.active?.relay.term?.revoke(revocation)));
  a.start();
  await pass(2_000);
  expect(noticesFor(a).filter((notice) => notice !== "KEY CHANGED")).toEqual(notices);
  expect(resultOf(await cluster.ask(twin, null, "deadletter.list"))).toHaveLength(dead);
  expect(waitingAtRelay()).toBe(0);
  forgetMessages();
});

test.each(times(24, (seed) => seed + 1))(
  "mail stays once and in order while keys change, servers crash and stores are lost (seed %i)",
  async (seed) => {
    await start({ servers: 3 }, seed);
    const { random } = cluster.scheduler;
    const [c, [relay]] = [cluster.machines[2], cluster.relays];
    const restart = (host: Machine | typeof relay, meanwhile = () => {}) =>
      host.process.afterSteps(random.below(8), () => {
        host.crash();
        meanwhile();
        cluster.scheduler.after(random.pick([1, 20, 900]), () => host.start());
      });
    const faults = [
      ...times(4, () => () => restart(b, () => loseKey(b))),
      () => restart(a),
      () => restart(relay),
      () => a.uplink.cable?.cut(),
      () => random.chance(0.3) && cluster.loseStore(),
    ];
    const accepted: string[][] = [[], []];
    for (let round = 0; round < 40; round++) {
      if (random.chance(0.4)) random.pick(faults)();
      for (const [i, sender] of [a, c].entries()) {
        const text = await write(sender, ["t@b"]);
        if (text) accepted[i].push(text);
      }
      await pass(random.pick([0, 0, 5, 300]));
    }
    for (const host of [a, b, relay]) host.process.defuse();
    await pass(15_000);
    expect(accepted.flat().length).toBeGreaterThan(10);
    for (const sent of accepted) {
      expect(textsFor(b).filter((text) => sent.includes(text))).toEqual(sent);
    }
    expect(waitingAtRelay()).toBe(0);
  },
);

test("a message with the right seal does not pass one that was returned", async () => {
  await start({ servers: 1 });
  const sender = await DirectClient.connect(cluster, "sender");
  const reader = await DirectClient.connect(cluster, "reader", { key: ANY_KEY });
  for (const client of [sender, reader]) await client.ask([join("t")]);
  const seal = { server: "reader", key: ANY_KEY, box: "" };
  const send = (uid: string, seals: object[]) => {
    const { envelope, ...rest } = packed(uid);
    return { op: "send", thread: "t", to: ["t@reader"], ...rest, envelope: { ...envelope, seals } };
  };
  const mailOf = ({ items }: DirectClient) => items.flatMap(({ mail }) => mail ?? []);
  await sender.ask([send("first", []), send("second", [seal])]);
  const returned = mailOf(sender).filter(({ type }) => type === "returned");
  await sender.ask(returned.map(({ id }) => ({ op: "reseal", id, seal })));
  await pass(100);
  expect(mailOf(reader).map(({ message }) => message.uid)).toEqual(["first", "second"]);
});

test("a relay that hides every key is sent nothing in the clear", async () => {
  await start({ servers: 1 });
  const keyless = await DirectClient.connect(cluster, "keyless");
  await keyless.ask([join("t")]);
  const text = await write(a, ["t@keyless"]);
  await pass(100);
  expect(keyless.mail).toHaveLength(1);
  expect(JSON.stringify(keyless.items)).not.toContain(`"${text}`);
});

test.each([
  ["pr:Acme/API#07", "pr:acme/api#7"],
  ["the password is hunter2", null],
  ["lock:two words", null],
  ["path:/home/ann/plans.txt", null],
])("of the ref %s the relay sees %s", async (ref, shown) => {
  await start();
  b.crash();
  await cluster.ask(a, "t", "note", { to: ["t@b"], ref, body: "hunter2" });
  const held = [...(cluster.active?.relay.term?.state.messages.values() ?? [])];
  expect(held).toMatchObject([{ envelope: { kind: "note", ref: shown } }]);
  expect(JSON.stringify(held)).not.toMatch(/hunter2|two words|plans\.txt/);
  b.start();
  await pass(2_000);
  expect(b.messages()).toMatchObject([{ ref, body: "hunter2" }]);
  forgetMessages();
});

const FORGED = JSON.stringify({
  ...{ kind: "done", ref: "lock:m", refKey: null },
  ...{ fields: { evidence: "forged" }, body: null, ackOf: null },
});

test.each([
  ["unseals", { envelope: undefined, content: FORGED }],
  ["gives another sender", { from: "u@a" }],
  ["gives another recipient", { copies: [{ number: 1, to: "u@b" }] }],
  ["gives another id", { uid: "replayed" }],
])("a message that the relay %s reaches no thread", async (_, change) => {
  await start();
  b.uplink.version = {
    down({ items }) {
      for (const { mail } of items) if (mail?.message) Object.assign(mail.message, change);
    },
  };
  cableOf(b).cut();
  await pass(2_000);
  await write(a, ["t@b"]);
  await pass(100);
  expect(b.messages()).toMatchObject([{ fields: "{}", failed_at: expect.any(Number) }]);
  forgetMessages();
});

test("a key that the relay slips in is announced on disk before anything is sealed for it", async () => {
  await start();
  a.uplink.version = {
    down({ items }) {
      for (const { change } of items) if (change?.table === "key") change.value.key = ANY_KEY;
    },
  };
  a.uplink.overhear = (text) => text.includes(ANY_KEY) && a.crash();
  cableOf(a).cut();
  await pass(2_000);
  await write(a, ["t@b"]);
  expect(a.process.alive).toBe(false);
  expect(a.disk.db.prepare(FORGET_ANNOUNCEMENTS).run().changes).toBe(1);
});

test.each([
  ["a server that it is not for", "made-up", false, 0],
  ["the sender itself", "a", false, 0],
  ["its recipient, once it is delivered", "b", true, 0],
  ["its recipient, while it waits", "b", false, 1],
])("a relay returns a message that it has kept, for %s", async (_, server, isDelivered, seals) => {
  await start();
  let [message, asks] = [undefined, false];
  const reseals: string[] = [];
  a.uplink.overhear = (text) => text.includes('"reseal"') && reseals.push(text);
  a.uplink.tamper = (text) => {
    const frame = JSON.parse(text);
    message ??= frame.items.find(({ mail }) => mail?.message)?.mail.message;
    const mail = { type: "returned", id: -1, message, server, key: ANY_KEY };
    if (asks) frame.items.push({ type: "mail", id: -1, mail });
    asks = false;
    return JSON.stringify(frame);
  };
  await write(a, ["t@b"]);
  await pass(100);
  if (isDelivered) void (await cluster.ask(b, "t", "recv")).handover?.written();
  await pass(100);
  asks = true;
  await pass(5_000);
  expect(reseals).toHaveLength(seals);
  expect(a.disk.db.prepare(FORGET_ANNOUNCEMENTS).run().changes).toBe(seals);
});
