import { expect, test } from "vitest";
import { FORMAT_1 } from "../../local-server/store/format-1.ts";
import { migrate } from "../../local-server/store/migrations.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";

const AT = 1_800_000_000_000;
const idOf = (number: number) => 2 ** 32 + number;

test("each task of format 1 gets its true state, where its row said ready", () => {
  const db = openDatabase(":memory:");
  db.exec(FORMAT_1);
  db.pragma("user_version = 1");
  const log = (space: string, ...changes: unknown[]) =>
    db.prepare("INSERT INTO records VALUES (NULL, ?, ?)").run(space, JSON.stringify(changes));
  const settings = { name: null, paused: false, shared: false, cap: null, groupCaps: [] };
  const project = { id: 1, key: "AG", ...settings, lastNumber: 6, indexedTo: 0 };
  log("project", { table: "project", id: "AG", value: project });

  for (const number of [1, 2, 3, 4, 5, 6]) {
    const task = [number, 1, "ready", "task", "medium", "work", AT, 0, { payload: null }];
    db.prepare("INSERT INTO tasks (id, task) VALUES (?, ?)").run(
      idOf(number),
      JSON.stringify(task),
    );
  }
  const outcome = JSON.stringify([3, 900, { worker: "a", result: "yes" }]);
  db.prepare("INSERT INTO task_outcomes VALUES (?, ?)").run(idOf(1), outcome);
  const begun = (number: number, owner: string) => [
    `task:AG-${number}`,
    null,
    owner,
    "work",
    60_000,
    AT * 1000 + number,
    500,
  ];
  const changed = (number: number, owner: string, lapsed: boolean) => {
    const [key, times] = [
      `task:AG-${number}`,
      { claimedAt: AT + 700, renewedAt: AT, expiresAt: AT },
    ];
    const rest = { reason: "work", ttlMs: 60_000, token: number, ticket: 0, pickup: false };
    return {
      table: "holding",
      id: key,
      value: { key, spelled: key, owner, lapsed, ...times, ...rest },
    };
  };
  log("local", begun(2, "b"), begun(3, "c"), begun(4, "d"), begun(5, "e"));
  log("local", changed(3, "c", false), changed(4, "d", true));
  log("local", { table: "holding", id: "task:AG-5", value: null });

  migrate(db);
  const sql = "SELECT state, holder, revision, updated_at - created_at, result, payload FROM tasks";
  const untouched = ["ready", null, 1, 0, null, "null"];
  expect(db.prepare(sql).raw().all()).toEqual([
    ["done", null, 3, 900, '"yes"', "null"],
    ["in_progress", "b", 2, 500, null, "null"],
    ["in_progress", "c", 2, 700, null, "null"],
    untouched,
    untouched,
    untouched,
  ]);
  db.close();
});

test("format 1's waits for tasks become waiters of claims, in their order", () => {
  const db = openDatabase(":memory:");
  db.exec(FORMAT_1);
  db.pragma("user_version = 1");
  const waits = [
    ["AG", "second", 2],
    ["AG", "first", 1],
    ["MX", "other", 1],
  ].map(([project, address, ticket]) => {
    const wanted = { program: "bus", capabilities: ["gpu"], labels: [], ttlMs: 60_000 };
    const value = { project, address, ...wanted, ticket, expiresAt: AT };
    return { table: "waiter", id: `${project} ${address}`, value };
  });
  db.prepare("INSERT INTO records VALUES (NULL, 'task', ?)").run(JSON.stringify(waits));

  migrate(db);
  const sql = `SELECT key, owner, ttl_ms, expires_at, capabilities FROM local_waiters
    JOIN task_waits ON address = owner ORDER BY key, ticket`;
  const rest = [60_000, AT, '["gpu"]'];
  expect(db.prepare(sql).raw().all()).toEqual([
    ["tasks:AG", "first", ...rest],
    ["tasks:AG", "second", ...rest],
    ["tasks:MX", "other", ...rest],
  ]);
  db.close();
});
