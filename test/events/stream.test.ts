import fc from "fast-check";
import { afterEach, beforeEach, expect, test } from "vitest";
import { StreamTable } from "../../local-server/events/stream-table.ts";
import { HOUR } from "../../packages/base/core/duration.ts";
import { InProcess } from "./in-process.ts";

let home: InProcess;
beforeEach(() => {
  home = new InProcess();
});
afterEach(() => home.close());

const publish = (input: object) => home.bus.call("publish", { type: "t", source: "s", ...input });
const publishMany = (count: number) =>
  Promise.all(Array.from({ length: count }, () => publish({})));
const envelopes = async (query = {}) =>
  (await home.bus.call("events", query)).entries.map(({ envelope }) => envelope);

test("each change is an event, with its cause before its notice", async () => {
  const [a, b] = [home.bus.as("a"), home.bus.as("b")];
  await a.call("claim", { resource: "pr:007", reason: "merge" });
  await a.call("heartbeat", { resource: "pr:7" });
  await b.call("claim", { resource: "pr:7", reason: "next", wait: true });
  await a.call("release", { resource: "pr:7" });
  await b.call("recv");
  home.aheadMs += HOUR;
  await home.bus.call("claims");
  const all = await envelopes({ ref: "PR:07" });
  expect(all.map(({ type }) => type.slice(4))).toEqual([
    ...["claim.acquired", "claim.renewed", "claim.wanted", "message.stored", "claim.queued"],
    ...["claim.ended", "claim.granted", "message.stored", "message.delivered"],
    ...["claim.ended", "message.stored"],
  ]);
  expect(all.filter(({ type }) => type === "bus.claim.ended")).toMatchObject([
    { source: "bus", ref: "pr:7", payload: { holder: "a", cause: "released" } },
    { source: "bus", ref: "pr:7", payload: { holder: "b", cause: "expired" } },
  ]);
  await home.bus.call("thread.archive", { thread: "a" });
  expect((await envelopes({ ref: "thread:a" })).map(({ type }) => type)).toEqual([
    "bus.thread.added",
    "bus.thread.archived",
  ]);
});

test("a change whose event cannot be written is not made", async () => {
  home.db.exec("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'full'); END");
  const claim = home.bus.as("a").call("claim", { resource: "lock:x", reason: "r" });
  await expect(claim).rejects.toMatchObject({ code: "internal" });
  home.db.exec("DROP TRIGGER full");
  expect(await home.bus.call("claims")).toEqual([]);
  expect(await envelopes()).toEqual([]);
  expect(home.errors).toHaveLength(1);
  home.errors.length = 0;
});

test("a setting's value and a key stay out of the stream", async () => {
  await home.bus.call("config.set", { key: "defaultRepo", value: "private/repo" });
  const { key } = await home.bus.call("key.create", { read_only: true });
  const all = await envelopes();
  expect(all).toContainEqual(expect.objectContaining({ payload: { key: "defaultRepo" } }));
  expect(all.at(-1)).toMatchObject({ type: "bus.key.created", payload: {} });
  expect(JSON.stringify(all)).not.toContain("private");
  expect(JSON.stringify(all)).not.toContain(key.slice(-20));
});

test("an envelope comes back as it was published, with who published it", async () => {
  const payload = JSON.parse('{"__proto__":[null,1.5],"text":"a\\nb\\u2028\\ud800"}');
  const given = { type: "a.b", source: "ci", payload, target: "x", session_id: "s\n1" };
  await home.bus.as("me").call("publish", { ...given, stream: "commands" });
  const [envelope] = await envelopes({ stream: "commands" });
  expect(envelope).toEqual({ ...given, publisher: "me", ts: expect.any(String) });
  expect(JSON.stringify(envelope.payload)).toBe(JSON.stringify(payload));
  expect(await envelopes({ type: "a" })).toEqual([]);
});

test("calls in flight together are published in order", async () => {
  const ids = await Promise.all([{ ref: "pr:1" }, {}, { ref: "free text" }, {}].map(publish));
  expect(ids.map(({ stream_id }) => stream_id)).toEqual([1, 2, 3, 4]);
});

test.each([
  ["type", { type: "bus.claim.acquired" }],
  ["type", { type: "BUS.claim" }],
  ["type", { type: "bυs.claim" }],
  ["type", { type: "" }],
  ["source", { source: "Bus" }],
  ["source", { source: "bus@laptop" }],
  ["source", { source: " bus" }],
  ["source", { source: undefined }],
  ["session_id", { session_id: 7 }],
  ["publisher", { publisher: "other" }],
  ["payload", { payload: "é".repeat(33_000) }],
  ["payload", { payload: { ns: 1798877138227000000 } }],
  ["payload", { payload: JSON.parse(`${"[".repeat(20_000)}${"]".repeat(20_000)}`) }],
  ["ref", { ref: "x".repeat(2_000) }],
])("a bad %s is refused by name (%#)", async (field, input) => {
  await expect(publish(input)).rejects.toThrow(field);
  expect(await envelopes()).toEqual([]);
});

test("a search finds what a plain filter finds, across blocks and restarts", async () => {
  const [types, refs] = [
    ["a", "a.b", "ab", "rare.x"],
    ["lock:1", "lock:10", 'free "text"', "lock:rare"],
  ];
  const all: { id: number; type: string; ref: string }[] = [];
  const pick = fc.integer({ min: 0, max: 1_500 }).map((n) => (n === 700 ? 3 : n % 3));
  const batches = fc.array(fc.tuple(pick, pick), { minLength: 1, maxLength: 400, size: "max" });
  for (const batch of fc.sample(batches, { seed: 1, numRuns: 25, unbiased: true })) {
    const rows = batch.map(([t, r], i) => ({
      id: all.length + i + 1,
      type: types[t],
      ref: refs[r],
    }));
    const ids = await Promise.all(rows.map(({ type, ref }) => publish({ type, ref })));
    all.push(
      ...rows.map((row, i) => ({ ...row, id: ids[i].stream_id })).sort((a, b) => a.id - b.id),
    );
    if (batch.length % 2 === 0) home.restart();
  }
  expect(all.length).toBeGreaterThan(4_096);
  expect(all.some(({ ref }) => ref === "lock:rare")).toBe(true);
  const queries = fc.record(
    {
      type: fc.constantFrom(...types, "rare", "none"),
      ref: fc.constantFrom(...refs, "lock:none"),
      after: fc.integer({ min: 0, max: all.length }),
      n: fc.integer({ min: 1, max: 300 }),
    },
    { requiredKeys: ["n"] },
  );
  await fc.assert(
    fc.asyncProperty(queries, async (query) => {
      const { type, ref, after, n } = query;
      const ids = all
        .filter((row) => !type || `${row.type}.`.startsWith(`${type}.`))
        .filter((row) => (!ref || row.ref === ref) && row.id > (after ?? 0))
        .map(({ id }) => id);
      const { entries, more, next } = await home.bus.call("events", query);
      const expected = after === undefined ? ids.slice(-n) : ids.slice(0, n);
      expect(entries.map(({ stream_id }) => stream_id)).toEqual(expected);
      expect(more).toBe(ids.length > n);
      if (after !== undefined) expect(ids.filter((id) => id > next)).toEqual(ids.slice(n));
    }),
    { seed: 1, numRuns: 150 },
  );
});

test("--wait ends with the first event that matches", async () => {
  const waiting = envelopes({ type: "wanted", wait: "1m" });
  await publish({ type: "other" });
  await publish({ type: "wanted" });
  expect(await waiting).toMatchObject([{ type: "wanted" }]);
});

test("retention drops the oldest, and a reader that fell behind is told how many", async () => {
  await home.bus.call("config.set", { key: "keepEvents", value: "1,000" });
  for (let i = 0; i < 100; i++) await publishMany(50);
  home.restart();
  const answer = await home.bus.request("events", { after: 10, n: 1 });
  const { entries, missed } = answer.result;
  expect(entries[0].stream_id).toBe(10 + missed + 1);
  expect(5_001 - 10 - missed).toBeGreaterThanOrEqual(1_000);
  expect(5_001 - 10 - missed).toBeLessThan(1_100);
  expect(answer.notes[0]).toContain(`dropped ${missed} entries`);
  expect(home.db.prepare("SELECT count(*) FROM events_blocks").pluck().get()).toBeLessThan(3);
  expect((await home.bus.call("events", { after: 4_500 })).missed).toBe(0);
  await expect(home.bus.call("events", { after: 5_002 })).rejects.toThrow("ends at 5001");
});

test("retention bounds size too, a few hundred entries at a time", () => {
  const table = new StreamTable(home.server.services.store, "commands");
  const keep = { entries: 1_000_000, chars: 10_000 };
  for (let id = 1; id <= 2_000; id++) {
    table.add({ id, at: 0, type: "t", ref: null, payload: "1".repeat(999), origin: null });
    table.write();
    table.trim({ ...keep, chars: 1e9 }, () => Infinity);
  }
  expect([table.trim(keep, () => Infinity), table.dropped]).toEqual([true, 512]);
  while (table.trim(keep, () => Infinity));
  expect(table.dropped).toBe(1_990);
});

test("ids that a restore skipped are not kept, searched or missed", async () => {
  await home.bus.call("config.set", { key: "keepEvents", value: "2000" });
  const add = (count: number) =>
    Promise.all(Array.from({ length: count }, () => publish({ stream: "commands" })));
  const read = (query: object) => home.bus.call("events", { stream: "commands", ...query });
  const ids = async (query: object) => (await read(query)).entries.map((e) => e.stream_id);
  await add(2);
  home.server.services.streams.commands.table.skipPast(1e12);
  home.restart();
  await add(1_500);
  expect(await ids({ after: 1, n: 2, type: "t" })).toEqual([2, 1e12 + 1]);
  expect(await ids({ type: "other" })).toEqual([]);
  await add(2_000);
  for (const [after, missed] of [
    [0, 1_502],
    [7, 1_500],
  ])
    expect(await read({ after, n: 1 })).toMatchObject({
      missed,
      entries: [{ stream_id: 1e12 + 1_501 }],
    });
});

test("an answer is bounded in size, and says where to go on", async () => {
  for (let i = 0; i < 20; i++) await publish({ payload: "x".repeat(60_000) });
  const { entries, more, next } = await home.bus.call("events", { after: 0 });
  expect([entries.length, more, next]).toEqual([9, true, 9]);
});

test("the snapshot has claims, asks and the latest event of each type and session", async () => {
  const [a, b] = [home.bus.as("a"), home.bus.as("b")];
  await home.bus.call("config.set", { key: "keepEvents", value: "100" });
  for (const [session_id, payload] of [
    ["1", 1],
    ["2", 2],
    ["1", 3],
    [undefined, 4],
  ])
    await publish({ type: "status", session_id, payload });
  await publish({ type: "status", session_id: "1", stream: "commands" });
  for (let i = 0; i < 200; i++) await a.call("claim", { resource: `lock:${i}`, reason: "r" });
  await b.call("claim", { resource: "lock:5", reason: "r", wait: true });
  await a.call("question", { to: "b", ref: "pr:1", ask: "well?" });
  home.restart();
  const snapshot = await home.bus.call("snapshot");
  expect(snapshot.latest.map(({ envelope }) => envelope.payload)).toEqual([4, 3, 2]);
  expect(snapshot.asks).toMatchObject([{ kind: "question", to_addr: "b" }]);
  expect(snapshot.claims).toHaveLength(200);
  expect(snapshot.stream_id).toBe((await home.bus.call("events")).next);
  expect(await home.bus.call("snapshot", { n: 2 })).toMatchObject({
    claims: [{ key: "lock:5", waiters: [{ waiter: "b" }] }, { key: "lock:199" }],
    counts: { claims: 200, waiters: 1, asks: 1, latest: 3 },
  });
  expect((await home.bus.call("snapshot", { match: "LOCK:19" })).counts.claims).toBe(11);
});
