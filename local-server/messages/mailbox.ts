import * as z from "zod";
import { BUS_SENDER, isRemote } from "../../packages/base/core/index.ts";
import {
  type Content,
  type Delivery,
  KINDS,
  label,
  type MessageNumber,
} from "../../packages/base/core/messages/index.ts";
import type { MessageState, ReceiptState } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Store } from "../store/index.ts";
import { isAskToRole, type Message, numberOf, stateOf, WAITING } from "./rows.ts";

export interface NewMessage extends Content {
  sender: string;
  recipient: string;
  refKey: string | null;
  ackOf: MessageNumber | null;
  /** The kind's own, unless given. */
  delivery?: Delivery;
  /** An id by which a repeat of this message is recognised. */
  uid?: string | undefined;
  replyTo?: string | undefined;
  role?: string | undefined;
  crossed?: { number: number; server: string };
}

// A longer backlog is spread over several commits, so that other calls get their turn.
const FAILED_AT_ONCE = 100;
const READ_AT_ONCE = 1_000;

const INSERT = `INSERT INTO messages VALUES (@id, @seq, @xn, @server, @uid, @kind, @delivery,
  @sender, @recipient, @ref, @ref_key, @fields, @body, @ack_required, @ack_of, @created_at,
  @delivered_at, @read_at, @answered_at, @failed_at, @receipt_due, @attempts, @last_error, @reply_to,
  @role)`;

const SKIPPED_TO = { seq: "skipped to", xn: "skipped to x" };

export function highestNumber(store: Store, column: "seq" | "xn"): number {
  const sql = `SELECT max(${column}) AS n FROM messages WHERE ${column} IS NOT NULL`;
  const skipped = store.readMeta(SKIPPED_TO[column], z.number());
  return Math.max(store.get<{ n: number | null }>(sql)?.n ?? 0, skipped ?? 0);
}

/** Every message that this server has, and how far each has got. */
export class Mailbox {
  readonly changed = new Emitter<{ became: MessageState; message: Message }>();
  private lastSeq: number;
  /** SQLite would use the ids of deleted rows again, and readers know new mail by its rising ids. */
  private lastId: number;
  /** Threads whose delivered mail is read or being marked so. A long backlog is then walked once. */
  private readonly upToDate = new Set<string>();

  constructor(
    private readonly base: Foundation,
    private readonly threads: Threads,
  ) {
    this.lastSeq = this.highest("seq");
    this.lastId =
      base.store.get<{ id: number | null }>("SELECT max(id) AS id FROM messages")?.id ?? 0;
  }

  /** Fails the rest of an ended thread's mail, if the last server stopped part of the way. */
  start(): void {
    for (const name of this.awaitedRecipients()) {
      if (this.threads.get(name)) this.base.store.afterCommit(() => this.failWaiting(name));
    }
  }

  highest(column: "seq" | "xn"): number {
    return highestNumber(this.base.store, column);
  }

  /** Counts the numbers up to `n` as used. The relay hears of crossed ones at the next connection. */
  skipPast(column: "seq" | "xn", n: number): void {
    this.base.store.writeMeta(SKIPPED_TO[column], Math.max(this.highest(column), n));
    this.lastSeq = this.highest("seq");
  }

  add(fresh: NewMessage): Message {
    const { kind, crossed } = fresh;
    return this.insert({
      id: 0,
      seq: crossed ? null : this.lastSeq + 1,
      xn: crossed?.number ?? null,
      server: crossed?.server ?? null,
      uid: fresh.uid ?? null,
      kind,
      delivery: fresh.delivery ?? KINDS[kind].delivery,
      sender: fresh.sender,
      recipient: fresh.recipient,
      ref: fresh.ref,
      ref_key: fresh.refKey ?? fresh.ref,
      fields: JSON.stringify(fresh.fields),
      body: fresh.body,
      ack_required: KINDS[kind].needsAck ? 1 : 0,
      ack_of: fresh.ackOf === null ? null : String(fresh.ackOf),
      created_at: this.base.clock.wall(),
      delivered_at: null,
      read_at: null,
      answered_at: null,
      failed_at: null,
      receipt_due: null,
      attempts: 0,
      last_error: null,
      reply_to: fresh.replyTo ?? null,
      role: fresh.role ?? null,
    });
  }

  /** Stores a row as it is, but for its `id`. */
  insert(row: Message): Message {
    const message = { ...row, id: ++this.lastId };
    this.base.store.run(INSERT, message);
    this.lastSeq = Math.max(this.lastSeq, message.seq ?? 0);
    this.upToDate.delete(message.recipient);
    this.changed.emit({ became: "stored", message });
    return message;
  }

  /** Deletes messages that are over. Their numbers stay used, and a repeat of one is still known. */
  delete(messages: Message[]): void {
    const { store } = this.base;
    for (const column of ["seq", "xn"] as const) this.skipPast(column, 0);
    for (const message of messages) {
      const { id, uid, sender, recipient } = message;
      store.run("DELETE FROM messages WHERE id = ?", id);
      if (uid === null) continue;
      const sql = "REPLACE INTO deleted_messages VALUES (?, ?, ?, ?)";
      store.run(sql, uid, sender, recipient, stateOf(message));
    }
  }

  /** How far a message had got when it was deleted. Undefined if it never was. */
  stateWhenDeleted(uid: string, sender: string, recipient: string): ReceiptState | undefined {
    const sql = "SELECT state FROM deleted_messages WHERE uid = ? AND sender = ? AND recipient = ?";
    return this.base.store.get<{ state: ReceiptState }>(sql, uid, sender, recipient)?.state;
  }

  /** Writes a message from the bus itself. It has no cap on its length. */
  notify(recipient: string, notice: Pick<NewMessage, "kind"> & Partial<NewMessage>): void {
    if (!this.threads.isActive(recipient)) return;
    const empty = { ref: null, refKey: null, fields: {}, body: null, ackOf: null };
    this.add({ ...empty, ...notice, sender: BUS_SENDER, recipient });
  }

  tell(thread: string, body: string, delivery: Delivery = "que"): void {
    this.notify(thread, { kind: "note", body, delivery });
  }

  /** Two crossed messages share a number only after a store was lost; then the newest counts. */
  withNumber(number: MessageNumber): Message[] {
    const [column, n] =
      typeof number === "number" ? ["seq", number] : ["xn", Number(number.slice(1))];
    const sql = `SELECT * FROM messages WHERE ${column} = ? ORDER BY id DESC`;
    return this.base.store.all<Message>(sql, n);
  }

  withUid(uid: string, sender: string): Message[] {
    const sql = "SELECT * FROM messages WHERE uid = ? AND sender = ?";
    return this.base.store.all<Message>(sql, uid, sender);
  }

  /** What has not been handed to `thread`, oldest first. */
  waitingFor(thread: string, limit: number, only?: Delivery): Message[] {
    const sql = `SELECT * FROM messages INDEXED BY messages_waiting
      WHERE recipient = ? AND ${WAITING} AND delivery = coalesce(?, delivery) ORDER BY id LIMIT ?`;
    return this.base.store.all<Message>(sql, thread, only ?? null, limit);
  }

  /** Every address that something has not been handed to. */
  awaitedRecipients(): string[] {
    const sql = `SELECT DISTINCT recipient FROM messages INDEXED BY messages_waiting WHERE ${WAITING}`;
    return this.base.store.all<{ recipient: string }>(sql).map(({ recipient }) => recipient);
  }

  markDeliveredAsRead(thread: string): void {
    if (this.upToDate.has(thread)) return;
    const sql = `SELECT id FROM messages INDEXED BY messages_delivered_unread
      WHERE recipient = ? AND delivered_at IS NOT NULL AND read_at IS NULL`;
    this.markRead(this.base.store.all<{ id: number }>(sql, thread));
    this.upToDate.add(thread);
  }

  /**
   * Moves a message on, unless it has got that far already. The other server of a crossed message
   * is owed a receipt, unless the news came from there.
   */
  advance(
    { id }: { id: number },
    state: Exclude<MessageState, "stored">,
    fromOtherServer: boolean = false,
  ): void {
    const { store, clock } = this.base;
    const alsoDelivered = state === "read" ? ", delivered_at = coalesce(delivered_at, @now)" : "";
    const [message] = store.change<Message>(
      `UPDATE messages SET ${state}_at = @now${alsoDelivered}
       WHERE id = @id AND ${state === "failed" ? WAITING : `${state}_at IS NULL`} RETURNING *`,
      { id, now: clock.wall() },
    );
    if (!message) return;
    if (state === "delivered") this.upToDate.delete(message.recipient);
    if (message.xn !== null && !fromOtherServer) this.oweReceipt(message);
    this.changed.emit({ became: state, message });
    const isTold = message.kind !== "ack" && !isRemote(message.sender) && !isAskToRole(message);
    if (state === "failed" && isTold) {
      const what = `Your ${message.kind} ${label(numberOf(message))} to ${message.recipient}`;
      const why = message.last_error ?? "that thread is gone";
      this.tell(message.sender, `UNDELIVERED: ${what} cannot be delivered, because ${why}.`);
    }
  }

  /** Closes an ask that its sender no longer awaits. Its recipient never gets it, or else is told. */
  withdraw(ask: Message, fromOtherServer: boolean = false): void {
    const { store, clock } = this.base;
    if (ask.answered_at !== null) return;
    store.run(
      `UPDATE messages SET failed_at = ? WHERE id = ? AND ${WAITING}`,
      clock.wall(),
      ask.id,
    );
    this.advance(ask, "answered", fromOtherServer);
    if (ask.delivered_at === null) return;
    const what = `The ${ask.kind} ${label(numberOf(ask))} from ${ask.sender}`;
    this.tell(ask.recipient, `WITHDRAWN: ${what} is no longer yours. Do not act on it.`);
  }

  /** Lets a message that failed wait for its recipient again, under the same number. */
  revive(failed: Message): void {
    this.base.store.run("UPDATE messages SET failed_at = NULL WHERE id = ?", failed.id);
    const message = { ...failed, failed_at: null };
    this.changed.emit({ became: "stored", message });
  }

  oweReceipt(message: Message): void {
    const state = stateOf(message);
    // The handoff of a shared task comes by the relay, also between two threads of this server.
    const hasOtherServer = isRemote(message.sender) || isRemote(message.recipient);
    if (state !== "stored" && hasOtherServer) {
      this.base.store.run("UPDATE messages SET receipt_due = ? WHERE id = ?", state, message.id);
    }
  }

  /** Fails the mail of a thread that has ended. If it comes back meanwhile, it gets the rest. */
  failWaiting(thread: string): void {
    if (this.threads.isActive(thread)) return;
    const messages = this.waitingFor(thread, FAILED_AT_ONCE);
    for (const message of messages) this.advance(message, "failed");
    if (messages.length === FAILED_AT_ONCE) {
      this.base.store.afterCommit(() => this.failWaiting(thread));
    }
  }

  private markRead(messages: { id: number }[]): void {
    for (const message of messages.splice(0, READ_AT_ONCE)) this.advance(message, "read");
    if (messages.length > 0) this.base.store.afterCommit(() => this.markRead(messages));
  }
}
