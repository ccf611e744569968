import { expect, onTestFinished, test } from "vitest";
import { systemClock as clock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import { openDatabase } from "../../packages/base/system/sqlite.ts";
import { LocalServer } from "../server.ts";
import { migrate } from "../store/migrations.ts";
import { RecordStore } from "../store/records.ts";
import { Store } from "../store/store.ts";

test("a conversation that format 1 stored is still its thread", async () => {
  const db = openDatabase(":memory:");
  migrate(db);
  const store = new Store(db, clock, ignore);
  const records = new RecordStore(store, "conversation");
  const known = { id: "c1", program: "claude", thread: "reviewer", state: "live", since: 1 };
  const value = { ...known, process: null, inherited: [], env: {} };
  records.note({ table: "conversation", id: "c1", value });
  records.save();
  store.close();

  const log = { info: ignore, warn: ignore, error: console.error };
  const server = new LocalServer({ db, clock, log, identity: {}, dial: ignore });
  onTestFinished(() => server.close());
  const caller = { thread: null, conversations: ["c1"], program: "bus", files: null };
  const { answer } = await server.call("thread.name", {}, caller);
  expect(answer).toMatchObject({ result: { thread: "reviewer" } });
});
