import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import type { BbMachine } from "./bb-machine.ts";

// Files with the tables of the earlier plugin, for the import to read.

const CONTENT = "ref, fields, body, ack_required, ack_of, created_ts, delivered_ts, read_ts";
const TABLES = {
  "data.db": {
    messages: `seq INTEGER PRIMARY KEY, kind, from_thread, to_addr, ${CONTENT}`,
    claims:
      "resource PRIMARY KEY, holder, reason, claimed_ts, heartbeat_ts, expires_ts, released_ts, released_by, stale, spelled, pickup",
    claim_waiters:
      "seq INTEGER PRIMARY KEY, resource, waiter, reason, ttl_ms, spelled, joined_ts, expires_ts",
  },
  "shared.db": {
    messages: `relay_id INTEGER PRIMARY KEY, kind, from_thread, from_server, to_thread, to_server, ${CONTENT}, attempts, last_error`,
    joined: "thread PRIMARY KEY, description, joined_ts",
  },
};

const START = Date.now();

/** A time so many minutes from now, as that plugin wrote it. */
export const at = (minutes: number) => new Date(START + minutes * 60_000).toISOString();

export const folderOf = (machine: BbMachine) => join(machine.dataDir, "plugins/bus");

/** The file is left open, so its rows are still in the WAL, as after a crash. */
export function earlierFile(
  machine: BbMachine,
  name: keyof typeof TABLES,
  rows: Record<string, Iterable<Record<string, unknown>>>,
  columns: Record<string, string> = TABLES[name],
) {
  mkdirSync(folderOf(machine), { recursive: true });
  const db = openDatabase(join(folderOf(machine), name));
  machine.world.onClose(() => db.close());
  db.pragma("journal_mode = WAL");
  db.transaction(() => {
    for (const [table, list] of Object.entries(rows)) {
      db.exec(`CREATE TABLE ${table} (${columns[table]})`);
      const names = columns[table].split(", ").map((column) => column.split(" ")[0]);
      const insert = db.prepare(`INSERT INTO ${table} VALUES (${names.map(() => "?")})`);
      for (const row of list) insert.run(names.map((column) => row[column] ?? null));
    }
  })();
}

export const oldAsk = {
  ...{ kind: "question", ref: "pr:Acme/API#7", fields: '{"ask":"why?"}', ack_required: 1 },
  ...{ created_ts: at(-90), delivered_ts: at(-90) },
};
export const oldAck = (ack_of: number) => ({
  ...{ kind: "ack", fields: `{"ack_of":"${ack_of}","answer":"because"}`, ack_required: 0, ack_of },
  ...{ created_ts: at(-80), delivered_ts: at(-80), read_ts: at(-79) },
});
export const oldClaim = (resource: string, holder: string) => ({
  ...{ resource, holder, reason: "merge" },
  ...{ claimed_ts: at(-25), heartbeat_ts: at(-5), expires_ts: at(15) },
});
