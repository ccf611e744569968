import { beforeEach, expect, test } from "vitest";
import { resultOf } from "./history.ts";
import { a, b, cableOf, claim, cluster, heardBy, LOCK, pass, send, start } from "./script.ts";
import type { Machine } from "./world/machine.ts";
import { reword } from "./world/seals.ts";
import {
  lacking,
  newerRelay,
  newerServer,
  type OtherVersion,
  relayWithoutMail,
} from "./world/versions.ts";

// Each end of the link, against another that is newer or older.

beforeEach(() => start());

/** Connects again, as after an upgrade of either end. */
async function meet(machine: Machine, version: OtherVersion | undefined) {
  machine.uplink.version = version;
  cableOf(machine).cut();
  await pass(2_000);
  return cableOf(machine);
}

const sendingAs = (change: (content: object) => unknown): OtherVersion => ({
  up({ requests = [] }) {
    for (const request of requests.filter(({ op }) => op === "send")) reword(request, a, change);
  },
});

/** The run's own checks know only the messages that this version wrote. */
function forgetMessages() {
  for (const machine of [a, b]) machine.disk.db.exec("DELETE FROM messages");
  cluster.history.calls.length = 0;
}

const recv = async (machine: Machine) => resultOf(await cluster.ask(machine, "t", "recv"));

test.each([
  ["relay", newerRelay],
  ["server", newerServer],
])("work goes on with a newer %s, on one connection", async (_end, version) => {
  const cables = [await meet(a, version), await meet(b, version)];
  expect([await claim(a, "t"), await claim(b, "t", { wait: true })]).toEqual(["held", "waiting"]);
  await cluster.ask(a, "t", "release", LOCK);
  await send(a, "t@b");
  await pass(10_000);
  expect(heardBy(b, "t").join()).toMatch(/GRANTED.*m1/);
  expect([cableOf(a), cableOf(b)].map((cable, i) => cable === cables[i])).toEqual([true, true]);
});

test("what an older relay lacks says to upgrade it, and the rest works", async () => {
  const cable = await meet(a, relayWithoutMail);
  expect((await send(a, "t@b")).answer).toMatchObject({
    error: {
      code: "unsupported",
      message: expect.stringMatching(/not support messages between servers: upgrade the relay$/),
    },
  });
  expect(await claim(a, "t")).toBe("held");
  expect(cableOf(a)).toBe(cable);
  await meet(a, undefined);
  expect(resultOf(await send(a, "t@b"))).toMatchObject([{ result: "relayed" }]);
});

test("a relay that cannot read a branch's repository is not asked for it", async () => {
  const [api, web, any] = ["o/api:", "o/web:", ""].map((repo) => ({
    resource: `branch:${repo}main`,
  }));
  expect([await claim(a, "t", api), await claim(b, "t", web)]).toEqual(["held", "held"]);
  expect(await claim(b, "u", any)).toBe("busy");
  await meet(a, lacking("branches"));
  expect(await claim(a, "u", { resource: "branch:o/docs:main" })).toBe("unsupported");
  expect(await claim(a, "u", { resource: "branch:dev" })).toBe("held");
  expect(resultOf(await cluster.ask(a, "t", "release", api))).toMatchObject({ result: "released" });
});

test("mail of an unknown kind waits at the relay for an upgrade, and holds up no other", async () => {
  const cable = await meet(b, {
    down({ items }) {
      for (const { mail } of items) if (mail?.message?.from === "t@a") mail.type = "parcel";
    },
  });
  await send(a, "t@b");
  await cluster.ask(a, "u", "done", { to: ["t@b"], ref: "lock:m", evidence: "m2" });
  await pass(1_000);
  expect(heardBy(b, "t").join().match(/m\d/g)).toEqual(["m2"]);
  expect(cableOf(b)).toBe(cable);
  await meet(b, undefined);
  expect(heardBy(b, "t").join().match(/m\d/g)).toEqual(["m2", "m1"]);
});

test("a holder is told of a loss whose cause is unknown", async () => {
  await meet(a, {
    down({ items }) {
      for (const { mail } of items) if (mail?.event?.cause) mail.event.cause = "teleported";
    },
  });
  await claim(a, "t");
  await cluster.ask(b, "t", "release", { ...LOCK, force: true, reason: "stuck" });
  await pass(100);
  expect(heardBy(a, "t").join()).toContain("You no longer hold it");
  expect(resultOf(await cluster.ask(a, "t", "claims", { mine: true }))).toEqual([]);
});

test("a refusal with an unknown code keeps its words, and the connection", async () => {
  const cable = await meet(a, {
    down({ items }) {
      for (const { error } of items) if (error) error.code = "throttled";
    },
  });
  expect((await send(a, "nobody@b")).answer).toMatchObject({
    error: { code: "internal", message: expect.stringContaining("not in the shared space") },
  });
  expect(cableOf(a)).toBe(cable);
});

test("a message of an unknown kind reaches its reader as a note, and can be answered", async () => {
  const review = { kind: "review", fields: { verdict: "ship it" }, body: "Looks fine" };
  await meet(
    a,
    sendingAs((content) => ({ ...content, ...review })),
  );
  await send(a, "t@b");
  await pass(100);
  const [note] = await recv(b);
  expect(note).toMatchObject({ kind: "note", from_thread: "t@a", ref: "lock:m", fields: "{}" });
  expect(note.body).toMatch(/is a review.*\nverdict: ship it\nLooks fine$/);
  await cluster.ask(b, "t", "ack", { ack_of: note.seq, answer: "thanks" });
  await pass(100);
  expect(await recv(a)).toMatchObject([{ kind: "ack", ack_of: note.seq }]);
  forgetMessages();
});

test("a field that a kind lacks goes to the body, and cannot pass for part of the header", async () => {
  const fields = { evidence: "m1", ref: "pr:1", token: "9" };
  await meet(
    a,
    sendingAs((content) => ({ ...content, fields, colour: "red" })),
  );
  await send(a, "t@b");
  await pass(100);
  const [{ text, body }] = await recv(b);
  expect(text.split("\n")[0]).toMatch(/\] ref=lock:m evidence=m1$/);
  expect(body).toBe("ref: pr:1\ntoken: 9");
});

test.each([
  ["is no message", () => "eyJzZWFsZWQi"],
  ["is past a limit", (content: object) => ({ ...content, body: "x".repeat(601) })],
])("content that %s fails back to its sender, also after a crash", async (_what, change) => {
  await meet(a, sendingAs(change));
  await send(a, "t@b");
  await cluster.scheduler.runUntil(() => b.messages().length > 0);
  b.crash();
  b.start();
  await pass(3_000);
  expect(await recv(b)).toEqual([]);
  expect(await recv(a)).toMatchObject([
    { body: expect.stringMatching(/^UNDELIVERED: .* to t@b .*cannot read it: upgrade bus there/) },
  ]);
  forgetMessages();
});
