import {
  BUS_SENDER,
  BusError,
  isJob,
  isRemote,
  serverOf,
  threadOf,
} from "../../packages/base/core/index.ts";
import { fieldsOf } from "../../packages/base/core/messages/index.ts";
import type {
  CrossedMessage,
  Mail,
  Returned,
  Welcome,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import type { Mailbox, Message } from "../messages/index.ts";
import { unpackMessage } from "./content.ts";
import type { KnownKeys } from "./known-keys.ts";
import { otherServerOf, Receipts } from "./receipts.ts";
import type { Sealer } from "./sealer.ts";

/** Stands for content that cannot be read. Its row fails, and so owes the sender a receipt. */
const PLACEHOLDER = {
  kind: "note",
  ref: null,
  refKey: null,
  fields: {},
  body: "This server could not read the message, which is sealed for another key, from a newer bus, or damaged.",
  ackOf: null,
} as const;

interface MailParts extends Foundation {
  mailbox: Mailbox;
  threads: Threads;
  link: Link;
  knownKeys: KnownKeys;
  sealer: Sealer;
}

/** Stores the crossed messages that the relay brings, and sends again those that it loses or returns. */
export class CrossedMail implements LinkFeature {
  private readonly receipts: Receipts;
  /** The name that this connection's mail is for. */
  private server = "";

  constructor(private readonly parts: MailParts) {
    this.receipts = new Receipts(parts, parts.mailbox, parts.link);
  }

  seen(): { number: number } {
    return { number: this.parts.mailbox.highest("xn") };
  }

  onWelcome({ server }: Welcome): void {
    this.server = server;
  }

  onMail(mail: Mail, _isBacklog: boolean, connection: Connection): void {
    if (mail.type === "returned") this.reseal(mail, connection);
    if (mail.type === "receipts") this.receipts.take(mail.from, mail.receipts);
    if (mail.type !== "message") return;
    this.store(mail.message);
    // With the batch that it came in on disk, a store that has lost it will be found out.
    this.parts.link.checkpoint.save();
  }

  /** A new store has none of the old one's mail, so what is not known to have arrived goes again. */
  reconcile(connection: Connection): void {
    const { server } = this;
    const { mailbox, link } = this.parts;
    const { checkpoint } = link;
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
    this.parts.link.checkpoint.resentTo = null;
  }

  close(): void {
    this.receipts.close();
  }

  /** Stores a message to or from this server. A repeat stores nothing. */
  private store(arrived: CrossedMessage): void {
    const { mailbox, threads, knownKeys, sealer } = this.parts;
    const { uid, from } = arrived;
    const sender = this.fold(from);
    const copies = arrived.copies.filter(({ to }) => !this.isRepeat(uid, sender, this.fold(to)));
    if (copies.length === 0) return;
    const text = sealer.open(arrived);
    // The copy of what an earlier home of this name sent means nothing to this one.
    if (text === undefined && !isRemote(sender)) return;
    const content = text === undefined ? undefined : unpackMessage(text, from);
    const { ackOf, ...said } = content ?? PLACEHOLDER;
    for (const [recipient, number] of new Map(
      copies.map((one) => [this.fold(one.to), one.number]),
    )) {
      if (isRemote(sender)) knownKeys.warn(recipient, serverOf(sender));
      else if (isRemote(recipient)) knownKeys.warn(sender, serverOf(recipient));
      const message = mailbox.add({
        ...said,
        uid,
        sender,
        recipient,
        ackOf: ackOf === null ? null : `x${ackOf}`,
        crossed: { number, server: this.server },
        // A notice of a gain or a loss interrupts, as it does on one server.
        delivery: threadOf(from) === BUS_SENDER ? "imm" : undefined,
      });
      if (!content) this.receipts.markUnreadable(message);
      if (!isRemote(recipient) && !(content && threads.isActive(recipient))) {
        mailbox.advance(message, "failed");
      }
      if (ackOf !== null) this.closeAsk(ackOf, message);
    }
  }

  private fold(address: string): string {
    return serverOf(address) === this.server ? threadOf(address) : address;
  }

  /** Another server that repeats a message has missed its receipt, and gets that again. */
  private isRepeat(uid: string, sender: string, recipient: string): boolean {
    const { mailbox } = this.parts;
    const stored = mailbox.withUid(uid, sender).find((one) => one.recipient === recipient);
    const state = stored ? undefined : mailbox.stateWhenDeleted(uid, sender, recipient);
    if (stored && isRemote(sender)) this.receipts.repeat(stored);
    if (state && isRemote(sender)) {
      this.receipts.repeatForDeleted(serverOf(sender), { uid, thread: recipient, state });
    }
    return Boolean(stored ?? state);
  }

  /** What is confirmed without a new seal goes on as it is, and fails at its recipient's server. */
  private reseal(returned: Returned, connection: Connection): void {
    const { mailbox, sealer } = this.parts;
    const { id, message, server } = returned;
    const { uid } = message;
    const thread = threadOf(message.from);
    const stored = mailbox.withUid(uid, thread);
    const isOver = (to: string): boolean =>
      stored.some((one) => one.recipient === to && (one.delivered_at ?? one.failed_at) !== null) ||
      mailbox.stateWhenDeleted(uid, thread, to) !== undefined;
    // Or a relay could have any message that it has kept sealed for a key of its choice.
    const due = message.copies.filter(({ to }) => serverOf(to) === server && !isOver(to));
    if (due.length === 0 || server === this.server || isJob(server)) return;
    const seal = sealer.reseal(returned);
    if (seal) return void connection.request({ op: "reseal", id, seal }).catch(ignore);
    // A thread that has its copy hears of the failure by a receipt.
    if (stored.length > 0) return;
    for (const { number, to } of due) {
      const what = `Your x${number} to ${to} cannot be delivered`;
      mailbox.tell(thread, `UNDELIVERED: ${what}, because both its servers have new keys.`);
    }
  }

  /** The relay cannot read what an ack answers, so it learns that from a receipt. */
  private closeAsk(number: number, ack: Message): void {
    const asked = this.parts.mailbox
      .withNumber(`x${number}`)
      .find((message) => otherServerOf(message) === otherServerOf(ack));
    if (asked?.sender === ack.recipient) this.parts.mailbox.advance(asked, "answered");
  }

  private async resend(connection: Connection, message: Message): Promise<void> {
    const { uid, sender: thread, recipient: to, xn, created_at: sentAt } = message;
    const { ref_key: refKey, ack_of: ackOf } = message;
    const said = { ...message, refKey, ackOf, fields: fieldsOf(message) };
    const sealed = this.parts.sealer.seal(uid ?? "", thread, [to], said);
    const copy = { number: xn ?? 0, to };
    try {
      await connection.request({ op: "resend", thread, ...sealed, copy, sentAt });
    } catch (error) {
      if (!(error instanceof BusError) || connection.closeReason) throw error;
      this.parts.mailbox.advance(message, "failed", true);
    }
  }
}
