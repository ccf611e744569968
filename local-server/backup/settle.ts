import * as z from "zod";
import { evict } from "../../packages/base/core/claims/index.ts";
import { timestamp } from "../../packages/base/core/index.ts";
import { label } from "../../packages/base/core/messages/index.ts";
import { STREAMS, secret } from "../../packages/base/protocol/index.ts";
import type { Keys } from "../api/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import {
  type Board,
  type Copies,
  freezeShared,
  lastNumbers,
  sharedProjects,
} from "../board/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import { lastDeadLetter, type Streams } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import { type Mailbox, numberOf } from "../messages/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import type { Webhooks } from "../webhooks/index.ts";

/** What a database that a backup replaces knew, and the backup may not. */
export const lastKnown = z.object({
  token: z.number(),
  seq: z.number(),
  heads: z.record(z.enum(STREAMS), z.number()),
  tasks: lastNumbers,
  shared: sharedProjects.optional(),
  deadLetter: z.number().optional(),
  secrets: z.array(secret).optional(),
  webhooks: z.array(z.string()).optional(),
  threads: z.array(
    z.object({
      name: z.string(),
      state: z.enum(["active", "archived", "deleted"]),
      hosted: z.literal([0, 1]),
    }),
  ),
});

/** A backup carries this in its `meta`, so a server knows one however it was put in place. */
export const BACKUP_MARK = "backup";
export const backupMark = z.object({ madeAt: z.number(), replaced: lastKnown.optional() });
export type BackupMark = z.infer<typeof backupMark>;

/** Messages, tasks and dead letters since the backup had numbers that threads still remember, and may act on. */
const NUMBERS_SKIPPED = 1_000_000;
/** A reader may resume from an id that was given since, and must then get all that is new. */
const IDS_SKIPPED = 1_000_000_000;
const REPEATS_NAMED = 20;

interface RestoreNeeds extends Foundation {
  threads: Threads;
  streams: Streams;
  mailbox: Mailbox;
  link: Link;
  claims: LocalClaims;
  shared: SharedView;
  board: Board;
  copies: Copies;
  keys: Keys;
  webhooks: Webhooks;
}

/**
 * At the first start on a backup, gives up whatever may have changed since it was made, and tells
 * every thread so. It is all one commit, before anything is served.
 */
export function settleRestore(services: RestoreNeeds): void {
  const { store, log, streams, threads, mailbox, claims, shared, keys, board, link } = services;
  const mark = store.readMeta(BACKUP_MARK, backupMark.nullable());
  if (!mark) return;
  store.writeMeta(BACKUP_MARK, null);
  const { token = 0, seq = 0, deadLetter = 0, heads, tasks = {} } = mark.replaced ?? {};
  const made = timestamp(mark.madeAt);
  for (const name of STREAMS) {
    const { table } = streams[name];
    table.skipPast(Math.max(heads?.[name] ?? 0, table.head + IDS_SKIPPED));
  }
  streams.events.record("bus.server.restored", null, { made });
  mailbox.skipPast("seq", Math.max(seq, mailbox.highest("seq") + NUMBERS_SKIPPED));
  board.projects.skipPast(tasks, NUMBERS_SKIPPED);
  claims.skipPast(token);
  link.secrets.set(mark.replaced?.secrets ?? []);
  streams.deadLetters.skipPast(Math.max(deadLetter, lastDeadLetter(store) + NUMBERS_SKIPPED));

  const latest = mark.replaced?.threads ?? [];
  for (const { name, ...now } of latest) if (now.state === "active") threads.update(name, now);
  const names = threads.list().map(({ name }) => name);
  for (const name of names) mailbox.tell(name, notice(mailbox, name, made), "imm");
  const { holdingsByOwner, waitersByOwner } = claims.table;
  const owners = new Set([...holdingsByOwner.keys(), ...waitersByOwner.keys()]);
  claims.decide((step) => evict(step, [...owners], "restored"));
  for (const name of names) shared.own.evict(shared.addressOf(name), "restored");
  for (const { name, ...now } of latest) threads.update(name, now);
  freezeShared(board.projects, mark.replaced?.shared ?? []);
  services.copies.wasRestored = true;
  // One of them may have been revoked since.
  for (const key of keys.list()) keys.revoke(key);
  if (mark.replaced?.webhooks) services.webhooks.keepOnly(mark.replaced.webhooks);
  log.warn({ made }, "restored from a backup");
}

function notice(mailbox: Mailbox, thread: string, made: string): string {
  const waiting = mailbox.waitingFor(thread, REPEATS_NAMED + 1).map((m) => label(numberOf(m)));
  const more = waiting.length > REPEATS_NAMED ? ", and the rest before this note" : "";
  const repeats =
    waiting.length > 0
      ? ` You may have had these before: ${waiting.slice(0, REPEATS_NAMED).join(", ")}${more}.`
      : "";
  return (
    `RESTORED: this server went back to a backup of ${made}, and has lost all that it stored since. ` +
    `You hold no claim and wait for none: claim again what you need.${repeats}`
  );
}
