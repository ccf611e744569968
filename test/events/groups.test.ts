import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { MINUTE } from "../../packages/base/core/duration.ts";
import { InProcess } from "./in-process.ts";

let home: InProcess;
beforeEach(() => {
  home = new InProcess();
});
afterEach(() => home.close());

const G = { stream: "commands", group: "g" } as const;
const publish = (count: number, stream = "commands") =>
  Promise.all(
    Array.from({ length: count }, (_, payload) =>
      home.bus.call("publish", { stream, type: "t", source: "s", payload }),
    ),
  );
const consume = (input = {}) => home.bus.call("stream.consume", { ...G, consumer: "c", ...input });
const taken = async (input = {}) =>
  (await consume(input)).entries.map(({ stream_id, tries }) => [stream_id, tries]);
const ack = async (ids: number[]) => (await home.bus.call("stream.ack", { ...G, ids })).acked;
const deadLetters = () => home.bus.call("deadletter.list", { count: 1_000 });
// It is one event itself, and keeps another from coming at a time of the server's choosing.
const putOffAttention = () =>
  home.bus.call("config.set", { key: "attentionDeadLetters", value: "1d" });

test("a group behaves as its model does, whenever the server restarts", async () => {
  const step = fc.oneof(
    fc.record({ publish: fc.integer({ min: 1, max: 6 }) }),
    fc.record({ consume: fc.integer({ min: 1, max: 5 }) }),
    fc.record({ ack: fc.array(fc.integer({ min: 1, max: 15 }), { minLength: 1, maxLength: 4 }) }),
    fc.record({ retry: fc.nat() }),
    fc.constantFrom({ lapse: true }, { restart: true }),
  );
  const run = async (steps) => {
    home.close();
    home = new InProcess();
    await consume({ max_tries: 2, ack_within: "1h" });
    const entries = new Map<number, { tries: number; state: string }>();
    const those = (state: string) =>
      [...entries.keys()].filter((id) => entries.get(id).state === state);
    for (const step of steps) {
      if (step.publish) {
        for (const { stream_id } of await publish(step.publish)) {
          entries.set(stream_id, { tries: 0, state: "ready" });
        }
      }
      if (step.consume) {
        const got = await taken({ count: step.consume });
        expect(got).toHaveLength(
          Math.min(step.consume, those("again").length + those("ready").length),
        );
        for (const [id, tries] of got) {
          expect(those("again").length > 0 ? those("again") : [those("ready")[0]]).toContain(id);
          expect(tries).toBe(entries.get(id).tries + 1);
          entries.set(id, { tries, state: "out" });
        }
      }
      if (step.ack) {
        const pending = [...those("out"), ...those("again")].filter((id) => step.ack.includes(id));
        expect(await ack(step.ack)).toBe(pending.length);
        for (const id of pending) entries.get(id).state = "acked";
      }
      if (step.lapse) {
        home.aheadMs += 61 * MINUTE;
        home.server.services.streams.groups.catchUp();
        for (const entry of those("out").map((id) => entries.get(id))) {
          entry.state = entry.tries === 2 ? "dead" : "again";
        }
      }
      if (step.restart) home.restart();
      const dead = await deadLetters();
      expect(dead.map(({ stream_id }) => stream_id).sort()).toEqual(those("dead").sort());
      expect((await home.bus.call("snapshot")).counts.dead_letters).toBe(dead.length);
      if (step.retry === undefined || dead.length === 0) continue;
      const { id, stream_id } = dead[step.retry % dead.length];
      await home.bus.call("deadletter.retry", { id });
      entries.set(stream_id, { tries: 0, state: "again" });
    }
  };
  const steps = fc.array(step, { minLength: 30, maxLength: 60 });
  await fc.assert(fc.asyncProperty(steps, run), { seed: 1, numRuns: 40 });
});

test("each group gets every entry, and one waiting consumer of it gets each", async () => {
  const waiting = ["a", "b"].map((consumer) => taken({ consumer, count: 1, wait: "1m" }));
  await publish(2);
  expect((await Promise.all(waiting)).flat().sort()).toEqual([
    [1, 1],
    [2, 1],
  ]);
  expect(await taken({ group: "other" })).toHaveLength(2);
  expect(await taken({ group: "late", from_now: true })).toEqual([]);
  expect((await home.bus.call("stream.groups"))[0]).toMatchObject({
    lag: 0,
    pending: { a: 1, b: 1 },
  });
});

test("an entry that is not acked wakes a waiting consumer, then dies, with no call", async () => {
  await publish(1);
  await consume({ ack_within: "1s", max_tries: 2 });
  expect(await taken({ consumer: "next", wait: "1m" })).toEqual([[1, 2]]);
  await expect
    .poll(deadLetters)
    .toMatchObject([
      { kind: "entry", ...G, stream_id: 1, tries: 2, envelope: { type: "t", payload: 0 } },
    ]);
});

test("a group that fell behind retention is told, and a dead letter outlives it", async () => {
  await home.bus.call("config.set", { key: "keepEvents", value: "100" });
  // The setting's change is the first event.
  const stream = "events";
  await consume({ stream, max_tries: 1, count: 1 });
  await putOffAttention();
  home.aheadMs += MINUTE;
  await consume({ stream, max_tries: 1, count: 1 });
  for (let i = 0; i < 30; i++) await publish(10, stream);
  home.aheadMs += MINUTE;
  const { missed, entries } = await consume({ stream, max_tries: 5, count: 1 });
  expect([missed, entries[0].stream_id]).toEqual([202, 204]);
  await home.bus.call("deadletter.retry", { id: 1 });
  expect(await consume({ stream, count: 1 })).toMatchObject({
    missed: 0,
    entries: [{ stream_id: 1, tries: 1, envelope: { type: "bus.setting.changed" } }],
  });
});

test("the publisher is refused before a command is dropped that a group has yet to get or to ack", async () => {
  const oldestKept = async () =>
    (await home.bus.call("events", { stream: "commands", after: 0, n: 1 })).entries[0].stream_id;
  const refusal = {
    code: "limit",
    details: { group: "g" },
    message: expect.stringContaining("stream forget commands --group g"),
  };
  await consume({ group: "quick" });
  await consume({ ack_within: "1h" });
  for (let i = 0; i < 30; i++) await publish(10);
  await home.bus.call("config.set", { key: "keepEvents", value: "100" });
  const ids = (await taken({ group: "quick", count: 300 })).map(([id]) => id);
  await home.bus.call("stream.ack", { ...G, group: "quick", ids });
  await expect(publish(1)).rejects.toMatchObject(refusal);

  for (let i = 0; i < 3; i++) await consume({ count: 100 });
  await ack(ids.filter((id) => id !== 55 && id !== 250));
  home.restart();
  await expect(publish(1)).rejects.toMatchObject(refusal);
  expect(await oldestKept()).toBe(1);

  await ack([55]);
  for (let i = 0; i < 49; i++) await publish(1);
  await expect(publish(1)).rejects.toMatchObject(refusal);
  expect(await oldestKept()).toBe(250);
  home.aheadMs += 61 * MINUTE;
  expect(await consume({ count: 1 })).toMatchObject({ missed: 0, entries: [{ stream_id: 250 }] });
  await home.bus.call("stream.forget", G);
  expect(await publish(1)).toMatchObject([{ stream_id: 350 }]);
});

test("a group that never acks stops at the limit, and its dead letters do not feed it", async () => {
  await publish(10_001);
  for (let i = 0; i < 10; i++) await consume({ count: 1_000, ack_within: "1h" });
  await expect(consume()).rejects.toMatchObject({ code: "limit" });
  await home.bus.call("stream.forget", G);
  await expect(ack([1])).rejects.toMatchObject({ code: "not_found" });
  for (const table of ["consumer_groups", "pending_batches"])
    expect(home.db.prepare(`SELECT * FROM ${table}`).all()).toEqual([]);

  await putOffAttention();
  const counts = [];
  for (let i = 0; i < 3; i++, home.aheadMs += MINUTE) {
    counts.push((await taken({ stream: "events", max_tries: 1 })).length);
  }
  expect(counts).toEqual([1, 1, 0]);
});

test("an undeliverable message is a dead letter, and a retry delivers it under its number", async () => {
  await home.bus.call("thread.add", { thread: "b" });
  const [{ seq }] = await home.bus.as("a").call("question", { to: "b", ref: "pr:1", ask: "well?" });
  await home.bus.call("thread.archive", { thread: "b" });
  expect(await deadLetters()).toMatchObject([
    { id: 1, kind: "message", message: { seq, state: "failed" } },
  ]);
  await expect(home.bus.call("deadletter.retry", { id: 1 })).rejects.toThrow("b is archived");
  await home.bus.call("thread.add", { thread: "b" });
  await home.bus.call("deadletter.retry", { id: 1 });
  expect(await home.bus.as("b").call("recv")).toMatchObject([{ seq, kind: "question" }]);
  await expect(home.bus.call("deadletter.retry", { id: 1 })).rejects.toThrow("no dead letter 1");
});
