import { BusError } from "../../packages/base/core/errors.ts";
import type { MessageNumber } from "../../packages/base/core/messages/content.ts";
import { fieldsOf } from "../../packages/base/core/messages/content.ts";
import { Multimap } from "../../packages/base/core/multimap.ts";
import { BUS_SENDER, isRemote, serverOf, threadOf } from "../../packages/base/core/names.ts";
import {
  type CrossedMessage,
  type Receipt,
  receiptState,
} from "../../packages/base/protocol/crossed-mail.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Threads } from "../base/threads.ts";
import type { Connection } from "../link/connection.ts";
import type { Link } from "../link/link.ts";
import type { Position } from "../link/position.ts";
import type { Mailbox } from "../messages/mailbox.ts";
import type { Message } from "../messages/rows.ts";
import { packMessage, unpackMessage } from "./content.ts";

const RECEIPTS_WITHIN_MS = 20;
const RECEIPTS_AT_ONCE = 1_000;

/** The `last_error` of a message whose content its recipient's server could not read. */
const UNREADABLE = "its server cannot read it: upgrade bus there";
const PLACEHOLDER = {
  kind: "note",
  ref: null,
  refKey: null,
  fields: {},
  body: "This server could not read the message, which is from a newer bus or damaged.",
  ackOf: null,
} as const;

/** Stores crossed messages, and keeps the two servers' copies of each in the same state. */
export class CrossedMail {
  private sendingReceipts = false;
  /** Messages that came again since the last receipts left, which their sender may have missed. */
  private readonly repeated = new Set<number>();
  /** Receipts for messages that came again after they were deleted, and have no row. */
  private readonly forDeleted: [server: string, receipt: Receipt][] = [];
  private readonly receiptAlarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly mailbox: Mailbox,
    private readonly threads: Threads,
    private readonly link: Link,
    private readonly position: Position,
  ) {
    this.receiptAlarm = new Alarm(base.clock, () => this.sendReceipts());
    mailbox.changed.on(({ became, message }) => {
      if (became !== "stored" && message.xn !== null) this.receiptAlarm.within(RECEIPTS_WITHIN_MS);
    });
    link.changed.on(() => this.receiptAlarm.within(RECEIPTS_WITHIN_MS));
  }

  /** Stores a message to or from `server`, which is this one. A repeat stores nothing. */
  store(arrived: CrossedMessage, server: string): void {
    const { uid, from, copies } = arrived;
    const content = unpackMessage(arrived);
    const { kind, ref, refKey, fields, body, ackOf } = content ?? PLACEHOLDER;
    const { mailbox } = this;
    const fold = (address: string): string =>
      serverOf(address) === server ? threadOf(address) : address;
    const sender = fold(from);
    const known = mailbox.withUid(uid, sender);
    for (const { number, to } of copies) {
      const recipient = fold(to);
      const repeat = known.find((message) => message.recipient === recipient);
      if (repeat) {
        // The sender resent it, so our receipt was lost with the relay's store.
        if (isRemote(sender)) mailbox.oweReceipt(repeat);
        this.repeated.add(repeat.id);
        this.receiptAlarm.within(RECEIPTS_WITHIN_MS);
        continue;
      }
      const state = mailbox.stateWhenDeleted(uid, sender, recipient);
      if (state) {
        if (isRemote(sender))
          this.forDeleted.push([serverOf(sender), { uid, thread: recipient, state }]);
        this.receiptAlarm.within(RECEIPTS_WITHIN_MS);
        continue;
      }
      const answers: MessageNumber | null = ackOf === null ? null : `x${ackOf}`;
      const crossed = { number, server };
      const message = mailbox.add({
        uid,
        kind,
        ref,
        refKey,
        fields,
        body,
        sender,
        recipient,
        ackOf: answers,
        crossed,
        // A notice of a gain or a loss interrupts, as it does on one server.
        delivery: threadOf(from) === BUS_SENDER ? "imm" : undefined,
      });
      if (!content) this.markUnreadable(message);
      if (!isRemote(recipient) && !(content && this.threads.isActive(recipient))) {
        mailbox.advance(message, "failed");
      }
      const asked = ackOf === null ? undefined : this.sharedWith(peerOf(message), ackOf);
      if (asked?.sender === recipient) mailbox.advance(asked, "answered", true);
    }
  }

  takeReceipts(from: string, receipts: Receipt[]): void {
    for (const { uid, thread, state: said, unreadable } of receipts) {
      const state = receiptState.safeParse(said).data;
      if (!state) continue;
      const message = this.base.store
        .all<Message>("SELECT * FROM messages WHERE uid = ? AND xn IS NOT NULL", uid)
        .find((copy) => peerOf(copy) === from && threadOf(copy.recipient) === thread);
      // Only the recipient's server knows of a delivery. Either side may close an ask.
      if (message && (state === "answered" || isRemote(message.recipient))) {
        if (unreadable) this.markUnreadable(message);
        this.mailbox.advance(message, state, true);
      }
    }
  }

  /** A new store has none of the old one's mail, so what is not known to have arrived goes again. */
  resendIfLost(connection: Connection, store: string): void {
    const { position, mailbox } = this;
    if (position.resentTo === store) return;
    if (position.resentTo !== null) this.repeatReceipts();
    const recipients =
      position.resentTo === null ? [] : mailbox.awaitedRecipients().filter(isRemote);
    const resends = recipients
      .flatMap((recipient) => mailbox.waitingFor(recipient, -1))
      .filter(({ server }) => server === position.server)
      .map((message) => this.resend(connection, message));
    const finish = (): void => {
      position.resentTo = store;
      position.save();
    };
    if (resends.length === 0) finish();
    else Promise.all(resends).then(finish).catch(ignore);
  }

  close(): void {
    this.receiptAlarm.stop();
  }

  private markUnreadable({ id }: Message): void {
    this.base.store.run("UPDATE messages SET last_error = ? WHERE id = ?", UNREADABLE, id);
  }

  /** The latest may have gone to the rehearsal of a restore, of which their senders know nothing. */
  private repeatReceipts(): void {
    const sql = "SELECT * FROM messages WHERE xn IS NOT NULL ORDER BY xn DESC LIMIT ?";
    for (const message of this.base.store.all<Message>(sql, RECEIPTS_AT_ONCE)) {
      if (message.server === this.position.server) this.mailbox.oweReceipt(message);
    }
  }

  private async resend(connection: Connection, message: Message): Promise<void> {
    const { uid, sender, recipient, xn, created_at: sentAt } = message;
    const { ref_key: refKey, ack_of: ackOf } = message;
    const packed = packMessage(uid ?? "", { ...message, refKey, ackOf, fields: fieldsOf(message) });
    try {
      await connection.request({
        op: "resend",
        thread: sender,
        ...packed,
        copy: { number: xn ?? 0, to: recipient },
        sentAt,
      });
    } catch (error) {
      if (!(error instanceof BusError) || connection.closeReason) throw error;
      this.mailbox.advance(message, "failed", true);
    }
  }

  /** The message with this number that passed between us and `server`. */
  private sharedWith(server: string, number: number): Message | undefined {
    return this.mailbox.withNumber(`x${number}`).find((message) => peerOf(message) === server);
  }

  private sendReceipts(): void {
    const { store } = this.base;
    const connection = this.link.up;
    if (!connection || this.sendingReceipts) return;
    // A receipt must not outrun the state that it reports.
    store.commitNow();
    this.repeated.clear();
    const due = store.all<Message>(
      "SELECT * FROM messages WHERE receipt_due IS NOT NULL ORDER BY id LIMIT ?",
      RECEIPTS_AT_ONCE,
    );
    const rowless = this.forDeleted.slice(0, RECEIPTS_AT_ONCE - due.length);
    if (due.length + rowless.length === 0) return;
    const byServer = new Multimap<string, Receipt>();
    for (const [server, receipt] of rowless) byServer.add(server, receipt);
    for (const message of due) {
      const { uid, recipient, receipt_due: state } = message;
      if (uid !== null && state) {
        byServer.add(peerOf(message), {
          uid,
          thread: threadOf(recipient),
          state,
          unreadable: message.last_error === UNREADABLE || undefined,
        });
      }
    }
    this.sendingReceipts = true;
    const sent = [...byServer.keys()].map((server) =>
      connection.request({ op: "receipts", server, receipts: [...byServer.get(server)] }),
    );
    const finish = (): void => {
      this.sendingReceipts = false;
      this.receiptAlarm.within(RECEIPTS_WITHIN_MS);
      if (connection.closeReason) return;
      this.forDeleted.splice(0, rowless.length);
      for (const { id, receipt_due } of due) {
        if (this.repeated.has(id)) continue;
        store.run(
          "UPDATE messages SET receipt_due = NULL WHERE id = ? AND receipt_due = ?",
          id,
          receipt_due,
        );
      }
    };
    Promise.allSettled(sent)
      .then(finish)
      .catch((error: unknown) => store.fail(error));
  }
}

/** The other server of a crossed message. */
function peerOf({ sender, recipient }: Message): string {
  return serverOf(isRemote(sender) ? sender : recipient);
}
