import {
  BUS_SENDER,
  BusError,
  isRemote,
  serverOf,
  threadOf,
} from "../../packages/base/core/index.ts";
import { fieldsOf } from "../../packages/base/core/messages/index.ts";
import type { CrossedMessage, Mail, Welcome } from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import type { Mailbox, Message } from "../messages/index.ts";
import { packMessage, unpackMessage } from "./content.ts";
import { otherServerOf, Receipts } from "./receipts.ts";

/** Stands for content that cannot be read. Its row fails, and so owes the sender a receipt. */
const PLACEHOLDER = {
  kind: "note",
  ref: null,
  refKey: null,
  fields: {},
  body: "This server could not read the message, which is from a newer bus or damaged.",
  ackOf: null,
} as const;

/** Stores the crossed messages that the relay brings, and sends again those that it has lost. */
export class CrossedMail implements LinkFeature {
  private readonly receipts: Receipts;
  /** The name that this connection's mail is for. */
  private server = "";

  constructor(
    base: Foundation,
    private readonly mailbox: Mailbox,
    private readonly threads: Threads,
    private readonly link: Link,
  ) {
    this.receipts = new Receipts(base, mailbox, link);
  }

  seen(): { number: number } {
    return { number: this.mailbox.highest("xn") };
  }

  onWelcome({ server }: Welcome): void {
    this.server = server;
  }

  onMail(mail: Mail): void {
    if (mail.type === "receipts") this.receipts.take(mail.from, mail.receipts);
    if (mail.type !== "message") return;
    this.store(mail.message);
    // With the batch that it came in on disk, a store that has lost it will be found out.
    this.link.checkpoint.save();
  }

  /** A new store has none of the old one's mail, so what is not known to have arrived goes again. */
  reconcile(connection: Connection): void {
    const { mailbox, server } = this;
    const { checkpoint } = this.link;
    const { store, resentTo } = checkpoint;
    if (resentTo === store || !connection.supports("mail")) return;
    if (resentTo !== null) this.receipts.repeatLatest();
    const resends = (resentTo === null ? [] : mailbox.awaitedRecipients().filter(isRemote))
      .flatMap((recipient) => mailbox.waitingFor(recipient, -1))
      .filter((message) => message.server === server)
      .map((message) => this.resend(connection, message));
    const finish = (): void => {
      checkpoint.resentTo = store;
      checkpoint.save();
    };
    if (resends.length === 0) finish();
    else Promise.all(resends).then(finish).catch(ignore);
  }

  onDisconnect(): void {
    this.link.checkpoint.resentTo = null;
  }

  close(): void {
    this.receipts.close();
  }

  /** Stores a message to or from this server. A repeat stores nothing. */
  private store(arrived: CrossedMessage): void {
    const { mailbox, receipts, server } = this;
    const { uid, from, copies } = arrived;
    const content = unpackMessage(arrived);
    const { ackOf, ...said } = content ?? PLACEHOLDER;
    const fold = (address: string): string =>
      serverOf(address) === server ? threadOf(address) : address;
    const sender = fold(from);
    const known = mailbox.withUid(uid, sender);
    for (const { number, to } of copies) {
      const recipient = fold(to);
      const repeat = known.find((message) => message.recipient === recipient);
      const state = repeat ? undefined : mailbox.stateWhenDeleted(uid, sender, recipient);
      if (repeat && isRemote(sender)) receipts.repeat(repeat);
      if (state && isRemote(sender)) {
        receipts.repeatForDeleted(serverOf(sender), { uid, thread: recipient, state });
      }
      if (repeat || state) continue;
      const message = mailbox.add({
        ...said,
        uid,
        sender,
        recipient,
        ackOf: ackOf === null ? null : `x${ackOf}`,
        crossed: { number, server },
        // A notice of a gain or a loss interrupts, as it does on one server.
        delivery: threadOf(from) === BUS_SENDER ? "imm" : undefined,
      });
      if (!content) receipts.markUnreadable(message);
      if (!isRemote(recipient) && !(content && this.threads.isActive(recipient))) {
        mailbox.advance(message, "failed");
      }
      if (ackOf !== null) this.closeAsk(ackOf, message);
    }
  }

  private closeAsk(number: number, ack: Message): void {
    const asked = this.mailbox
      .withNumber(`x${number}`)
      .find((message) => otherServerOf(message) === otherServerOf(ack));
    if (asked?.sender === ack.recipient) this.mailbox.advance(asked, "answered", true);
  }

  private async resend(connection: Connection, message: Message): Promise<void> {
    const { uid, sender: thread, recipient: to, xn, created_at: sentAt } = message;
    const { ref_key: refKey, ack_of: ackOf } = message;
    const packed = packMessage(uid ?? "", { ...message, refKey, ackOf, fields: fieldsOf(message) });
    const copy = { number: xn ?? 0, to };
    try {
      await connection.request({ op: "resend", thread, ...packed, copy, sentAt });
    } catch (error) {
      if (!(error instanceof BusError) || connection.closeReason) throw error;
      this.mailbox.advance(message, "failed", true);
    }
  }
}
