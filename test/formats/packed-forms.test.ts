import { expect, onTestFinished, test } from "vitest";
import { FORMAT_1 } from "../../local-server/store/format-1.ts";
import { migrate } from "../../local-server/store/migrations.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { InProcess } from "../events/in-process.ts";

// Forms that 0.1.0 wrote, and that its fixture happens to lack.

const NOW = Date.now();
const TOKEN = NOW * 1000 + 7;

function openFormat1(records: Record<string, unknown[][]>, fill = (_db) => {}) {
  const db = openDatabase(":memory:");
  db.exec(`${FORMAT_1} PRAGMA user_version = 1`);
  const log = db.prepare("INSERT INTO records VALUES (NULL, ?, ?)");
  for (const [space, commits] of Object.entries(records))
    for (const changes of commits) log.run(space, JSON.stringify(changes));
  fill(db);
  const home = new InProcess(db);
  onTestFinished(() => home.close());
  return home;
}

test("of each claim in the log, only the last change counts", async () => {
  const packed = (key: string, owner: string) => [key, null, owner, "r", 60_000, TOKEN, -5];
  const removed = (id: string) => ({ table: "holding", id, value: null });
  const { db } = openFormat1({
    local: [
      [packed("lock:gone", "a"), packed("lock:again", "a"), removed("lock:again")],
      [removed("lock:gone"), packed("lock:again", "b")],
    ],
  });
  expect(db.prepare("SELECT * FROM claims").all()).toMatchObject([
    { resource: "lock:again", holder: "b", token: TOKEN, expires_at: NOW - 5 + 60_000 },
  ]);
});

test("a dead letter, and one that was retried, keep entries that the stream has dropped", async () => {
  const forced = { by: "b", reason: "mine" };
  const payload = ["a", TOKEN, "r", -5, 995, false, "forced", forced];
  const ended = JSON.stringify([NOW, "bus.claim.ended", "lock:x", payload]);
  const published = JSON.stringify([NOW, "job", null, ["a list"], { source: "ci" }]);
  const group = { stream: "events", name: "g", cursor: 9, ackWithinMs: 1_000, maxTries: 5 };
  const retried = { id: "1", group: "events g", consumer: "(retried)", ids: [2], tries: 0 };
  const changes = [
    { table: "group", id: "events g", value: group },
    { table: "loan", id: "1", value: { ...retried, dueAt: 0, text: published } },
  ];
  const { bus } = openFormat1({ groups: [changes] }, (db) => {
    db.prepare("INSERT INTO events_chunks VALUES (9, 0, ?)").run(`${published}\n${published}`);
    db.prepare("INSERT INTO dead_letters VALUES (1, 1, NULL, 'events', 'g', 1, 5, ?)").run(ended);
  });

  const [{ envelope }] = await bus.call("deadletter.list");
  expect(envelope).toMatchObject({ type: "bus.claim.ended", source: "bus", ref: "lock:x" });
  expect(envelope.payload).toEqual({
    ...{ holder: "a", token: TOKEN, reason: "r", claimed_ms: NOW - 5, expires_ms: NOW + 995 },
    ...{ shared: false, cause: "forced", forced },
  });
  const taken = await bus
    .as("c")
    .call("stream.consume", { stream: "events", group: "g", count: 2 });
  expect(taken.entries).toMatchObject(
    [2, 10].map((stream_id) => ({ stream_id, envelope: { source: "ci", payload: ["a list"] } })),
  );
});

test("groups are still listed in the order in which they were made", async () => {
  const group = (name: string, cursor: number) => {
    const value = { stream: "events", name, cursor, ackWithinMs: 1_000, maxTries: 5 };
    return [{ table: "group", id: `events ${name}`, value }];
  };
  const { bus } = openFormat1({ groups: [group("z", 1), group("a", 1), group("z", 2)] });
  expect(await bus.call("stream.groups")).toMatchObject([{ group: "z" }, { group: "a" }]);
});

test("an upgrade that finds no room says how much it needs, and changes nothing", () => {
  const db = openDatabase(":memory:");
  db.exec(`${FORMAT_1} PRAGMA user_version = 1`);
  const before = db.serialize();
  db.pragma(`max_page_count = ${Number(db.pragma("page_count", { simple: true })) + 10}`);
  expect(() => migrate(db)).toThrow(/too full to upgrade .* Free three times that file's size/);
  expect(db.serialize().equals(before)).toBe(true);
  db.pragma("max_page_count = 100000");
  migrate(db);
  expect(db.prepare("SELECT * FROM claims").all()).toEqual([]);
  db.close();
});
