import { isRemote, Multimap, serverOf, threadOf } from "../../packages/base/core/index.ts";
import {
  MAIL_PER_REQUEST,
  type Receipt,
  receiptState,
} from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Link } from "../link/index.ts";
import { isAskToRole, type Mailbox, type Message } from "../messages/index.ts";

const SEND_WITHIN_MS = 20;
/** The `last_error` of a message whose content its recipient's server could not read. */
const UNREADABLE = "its server cannot read it: upgrade bus there, or send it again";

/** The other server of a crossed message. */
export function otherServerOf({ sender, recipient }: Message): string {
  return serverOf(isRemote(sender) ? sender : recipient);
}

/** Keeps the two servers' copies of each crossed message in the same state. */
export class Receipts {
  private isSending = false;
  /** Messages that came again since the last receipts left, which their sender may have missed. */
  private readonly repeated = new Set<number>();
  /** For messages that came again after they were deleted, and have no row. */
  private readonly forDeleted: [server: string, receipt: Receipt][] = [];
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly mailbox: Mailbox,
    private readonly link: Link,
  ) {
    this.alarm = new Alarm(base.clock, () => this.send());
    mailbox.changed.on(({ became, message }) => {
      if (became !== "stored" && message.xn !== null) this.alarm.within(SEND_WITHIN_MS);
    });
    link.changed.on(() => this.alarm.within(SEND_WITHIN_MS));
  }

  take(from: string, receipts: Receipt[]): void {
    for (const { uid, thread, state: said, unreadable } of receipts) {
      const state = receiptState.safeParse(said).data;
      const message = this.base.store
        .all<Message>("SELECT * FROM messages WHERE uid = ? AND xn IS NOT NULL", uid)
        .find((copy) => otherServerOf(copy) === from && threadOf(copy.recipient) === thread);
      // Only the recipient's server knows of a delivery. Either side may close an ask.
      if (!state || !message || (state !== "answered" && !isRemote(message.recipient))) continue;
      if (unreadable) this.markUnreadable(message);
      const isWithdrawn = state === "answered" && isAskToRole(message) && isRemote(message.sender);
      if (isWithdrawn) this.mailbox.withdraw(message, true);
      else this.mailbox.advance(message, state, true);
    }
  }

  markUnreadable({ id }: Message): void {
    this.base.store.run("UPDATE messages SET last_error = ? WHERE id = ?", UNREADABLE, id);
  }

  /** The sender sent this again, so our receipt was lost with the relay's store. */
  repeat(message: Message): void {
    this.mailbox.oweReceipt(message);
    this.repeated.add(message.id);
    this.alarm.within(SEND_WITHIN_MS);
  }

  repeatForDeleted(server: string, receipt: Receipt): void {
    this.forDeleted.push([server, receipt]);
    this.alarm.within(SEND_WITHIN_MS);
  }

  /** The latest may have gone to the rehearsal of a restore, of which their senders know nothing. */
  repeatLatest(): void {
    const sql = "SELECT * FROM messages WHERE xn IS NOT NULL ORDER BY xn DESC LIMIT ?";
    for (const message of this.base.store.all<Message>(sql, MAIL_PER_REQUEST)) {
      if (message.server === this.link.server) this.mailbox.oweReceipt(message);
    }
  }

  close(): void {
    this.alarm.stop();
  }

  private send(): void {
    const { store } = this.base;
    const connection = this.link.up;
    if (!connection?.supports("mail") || this.isSending) return;
    // A receipt must not outrun the state that it reports.
    store.commitNow();
    this.repeated.clear();
    const sql = "SELECT * FROM messages WHERE receipt_due IS NOT NULL ORDER BY id LIMIT ?";
    const due = store.all<Message>(sql, MAIL_PER_REQUEST);
    const rowless = this.forDeleted.slice(0, MAIL_PER_REQUEST - due.length);
    if (due.length + rowless.length === 0) return;
    const byServer = new Multimap<string, Receipt>();
    for (const [server, receipt] of rowless) byServer.add(server, receipt);
    for (const message of due) {
      const { uid, recipient, receipt_due: state, last_error } = message;
      if (uid === null || !state) continue;
      const unreadable = last_error === UNREADABLE || undefined;
      byServer.add(otherServerOf(message), { uid, thread: threadOf(recipient), state, unreadable });
    }
    this.isSending = true;
    const sent = [...byServer.keys()].map((server) =>
      connection.request({ op: "receipts", server, receipts: [...byServer.get(server)] }),
    );
    const finish = (): void => {
      this.isSending = false;
      this.alarm.within(SEND_WITHIN_MS);
      if (connection.closeReason) return;
      this.forDeleted.splice(0, rowless.length);
      const paid = "UPDATE messages SET receipt_due = NULL WHERE id = ? AND receipt_due = ?";
      for (const { id, receipt_due } of due) {
        if (!this.repeated.has(id)) store.run(paid, id, receipt_due);
      }
    };
    Promise.allSettled(sent)
      .then(finish)
      .catch((error: unknown) => store.fail(error));
  }
}
