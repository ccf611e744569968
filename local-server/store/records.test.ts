import fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { changeOf } from "../../packages/base/protocol/records.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { openDatabase } from "../../packages/base/system/sqlite.ts";
import { migrate } from "./migrations.ts";
import { RecordStore } from "./records.ts";
import { Store } from "./store.ts";

function open() {
  const db = openDatabase(":memory:");
  migrate(db);
  const store = new Store(db, systemClock, (error) => expect.unreachable(String(error)));
  const load = () => {
    const records = new RecordStore(store, "test");
    const loaded = records.load(changeOf("number", z.number()));
    return { records, values: new Map(loaded.map(({ id, value }) => [id, value])) };
  };
  const commit = (records) => {
    records.save();
    store.commitNow();
  };
  const logged = () =>
    db.prepare("SELECT total(json_array_length(changes)) FROM records").pluck().get();
  return { load, commit, logged };
}

test("what is loaded is the last change of each record, whatever the log has dropped", () => {
  const run = fc.record({
    from: fc.nat(400),
    count: fc.nat(300),
    value: fc.option(fc.nat(), { freq: 3 }),
  });
  const steps = fc.array(
    fc.oneof({ arbitrary: run, weight: 8 }, fc.constantFrom("restart", "clear")),
    { size: "medium" },
  );
  fc.assert(
    fc.property(steps, (steps) => {
      const { load, commit } = open();
      const expected = new Map();
      let { records } = load();
      for (const step of steps) {
        if (step === "restart") ({ records } = load());
        else if (step === "clear") {
          records.clear();
          expected.clear();
        } else {
          const { from, count, value } = step;
          for (let n = from; n < from + count; n++) {
            records.note({ table: "number", id: String(n), value });
            if (value === null) expected.delete(String(n));
            else expected.set(String(n), value);
          }
        }
        commit(records);
      }
      expect(load().values).toEqual(expected);
    }),
    { seed: 7, numRuns: 40 },
  );
});

test("a record that never changes does not keep the log from being shortened", () => {
  const { load, commit, logged } = open();
  const { records } = load();
  records.note({ table: "number", id: "still", value: 1 });
  for (let value = 0; value < 2_000; value++) {
    commit(records);
    records.note({ table: "number", id: "busy", value });
  }
  expect(logged()).toBeLessThan(300);
  expect(Object.fromEntries(load().values)).toEqual({ still: 1, busy: 1_998 });
});
