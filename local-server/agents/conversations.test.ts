import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { systemClock as clock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import { LocalServer } from "../server.ts";
import { FORMAT_1 } from "../store/format-1.ts";
import { migrate } from "../store/migrations.ts";

test("a conversation that format 1 stored is still its thread", async () => {
  const db = openDatabase(":memory:");
  db.exec(`${FORMAT_1}; PRAGMA user_version = 1`);
  const known = { id: "c1", program: "claude", thread: "reviewer", state: "live", since: 1 };
  const value = { ...known, process: null, inherited: [], env: {} };
  const changes = JSON.stringify([{ table: "conversation", id: "c1", value }]);
  db.prepare("INSERT INTO records (space, changes) VALUES ('conversation', ?)").run(changes);
  migrate(db);

  const log = { info: ignore, warn: ignore, error: console.error };
  const server = new LocalServer({ db, clock, log, identity: {}, dial: ignore });
  onTestFinished(() => server.close());
  const caller = { thread: null, conversations: ["c1"], program: "bus", files: null };
  const { answer } = await server.call("thread.name", {}, caller);
  expect(answer).toMatchObject({ result: { thread: "reviewer" } });
});
