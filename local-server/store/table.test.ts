import fc from "fast-check";
import { expect, test } from "vitest";
import * as z from "zod";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { Store } from "./store.ts";
import { Table } from "./table.ts";

const schema = z.object({
  group: z.enum(["a", "b"]),
  id: z.number(),
  isOn: z.boolean(),
  note: z.string().nullable(),
  tags: z.array(z.string()).optional(),
});

function open() {
  const db = openDatabase(":memory:");
  db.exec(
    `CREATE TABLE things ("group", id INTEGER, is_on, note, tags, PRIMARY KEY ("group", id))`,
  );
  const store = new Store(db, systemClock, (error) => expect.unreachable(String(error)));
  return { db, store, load: () => new Table(store, "things", schema, ["group", "id"]) };
}

test("what is loaded is the last change of each record", () => {
  const key = { group: fc.constantFrom("a", "b"), id: fc.nat(3) };
  const row = fc.record({
    ...key,
    isOn: fc.boolean(),
    note: fc.option(fc.constantFrom("", "null", "1", "a\0b", "😀")),
    tags: fc.option(fc.array(fc.string()), { nil: undefined }),
  });
  const step = fc.oneof(row, row, fc.record(key), fc.constantFrom("commit", "restart", "clear"));
  const property = fc.property(fc.array(step, { size: "medium" }), (steps) => {
    const { store, load } = open();
    const expected = new Map();
    let table = load();
    for (const step of steps) {
      if (step === "clear") {
        table.clear();
        expected.clear();
      } else if (typeof step === "string") {
        store.commitNow();
        if (step === "restart") table = load();
      } else if ("isOn" in step) {
        table.set(step);
        expected.set(step.group + step.id, { ...step });
      } else {
        table.delete(step.group, step.id);
        expected.delete(step.group + step.id);
      }
    }
    store.commitNow();
    const loaded = load().values();
    expect(new Map(loaded.map((one) => [one.group + one.id, one]))).toEqual(expected);
  });
  fc.assert(property, { seed: 7, numRuns: 100 });
});

test("a commit writes only its net changes, to named columns", () => {
  const { db, store, load } = open();
  const table = load();
  for (let id = 0; id < 100; id++) {
    table.set({ group: "a", id: 0, isOn: true, note: `${id}`, tags: ["x"] });
    table.set({ group: "b", id, isOn: false, note: null });
    table.delete("b", id);
  }
  store.commitNow();
  expect(db.prepare("SELECT *, total_changes() AS writes FROM things").all()).toEqual([
    { group: "a", id: 0, is_on: 1, note: "99", tags: '["x"]', writes: 1 },
  ]);
});
