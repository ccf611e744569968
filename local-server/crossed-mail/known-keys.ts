import * as z from "zod";
import { HOUR, isJob, isRemote, serverOf, timestamp } from "../../packages/base/core/index.ts";
import type { KnownKeyRow } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Mailbox, Message } from "../messages/index.ts";
import { Table } from "../store/index.ts";
import { fingerprintOf } from "./key-pair.ts";

/** For this long a changed key is news: `status` shows it, and threads that meet it are told. */
const NEWS_MS = 7 * 24 * HOUR;

const knownKey = z.object({
  server: z.string(),
  key: z.string(),
  changedAt: z.number().nullable(),
  /** The threads that have been told of the change. */
  told: z.array(z.string()),
});
type KnownKey = z.infer<typeof knownKey>;

/** Other servers' public keys. The first is taken on trust, and any other is announced. */
export class KnownKeys {
  /** With the fingerprints of the new key and the old. */
  readonly changed = new Emitter<{ server: string; key: string; before: string }>();
  private readonly table: Table<KnownKey>;

  constructor(
    private readonly base: Foundation,
    private readonly mailbox: Mailbox,
  ) {
    this.table = new Table(base.store, "known_keys", knownKey, ["server"]);
  }

  of(server: string): string | undefined {
    return this.table.get(server)?.key;
  }

  rows(): KnownKeyRow[] {
    return this.table.values().map((known) => ({
      server: known.server,
      key: fingerprintOf(known.key),
      changed: this.changedLately(known),
    }));
  }

  learn(server: string, key: string): void {
    const { store, clock, log } = this.base;
    const before = this.of(server);
    // Each job has a new name and a new key.
    if (key === before || isJob(server)) return;
    this.table.set({ server, key, changedAt: before ? clock.wall() : null, told: [] });
    if (!before) return;
    const news = { server, key: fingerprintOf(key), before: fingerprintOf(before) };
    log.warn(news, "a server's key has changed");
    this.changed.emit(news);
    for (const thread of this.threadsAwaiting(server)) this.warn(thread, server);
    // Nothing is sealed for the new key before the announcement is on disk.
    store.commitNow();
  }

  /** Tells `thread`, once, if the key of `server` has changed lately. */
  warn(thread: string, server: string): void {
    const known = this.table.get(server);
    const changed = known && this.changedLately(known);
    if (!changed || known.told.includes(thread)) return;
    this.table.set({ ...known, told: [...known.told, thread] });
    const notice =
      `KEY CHANGED: since ${changed}, mail to and from ${server} is sealed with another key. ` +
      "That is expected if its machine or its home was replaced. If not, someone else may be " +
      `reading and writing that mail: \`bus status\` on ${server} must show ${fingerprintOf(known.key)}.`;
    this.mailbox.tell(thread, notice, "imm");
  }

  private changedLately({ changedAt }: KnownKey): string | null {
    const isNews = changedAt !== null && this.base.clock.wall() - changedAt < NEWS_MS;
    return isNews ? timestamp(changedAt) : null;
  }

  /** The threads here that have an undelivered message or an open ask with `server`. */
  private threadsAwaiting(server: string): string[] {
    const { mailbox, base } = this;
    const isThere = (address: string): boolean => isRemote(address) && serverOf(address) === server;
    const undelivered = mailbox
      .awaitedRecipients()
      .filter(isThere)
      .flatMap((recipient) => mailbox.waitingFor(recipient, -1));
    const asks = base.store.all<Pick<Message, "sender" | "recipient">>(
      `SELECT DISTINCT sender, recipient FROM messages INDEXED BY messages_open
       WHERE ack_required = 1 AND answered_at IS NULL AND failed_at IS NULL`,
    );
    return [...undelivered, ...asks].flatMap(({ sender, recipient }) => {
      if (isThere(recipient)) return [sender];
      return isThere(sender) ? [recipient] : [];
    });
  }
}
