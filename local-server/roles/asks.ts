import { BusError, isRemote, SECOND, serverOf } from "../../packages/base/core/index.ts";
import { fieldsOf, label } from "../../packages/base/core/messages/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { CrossedSender } from "../crossed-mail/index.ts";
import type { Link } from "../link/index.ts";
import { isAskToRole, type Mailbox, type Message, numberOf } from "../messages/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { Roster } from "./roster.ts";
import type { RoleSender } from "./sender.ts";

/** A thread that is missing at two roll calls in a row has gone. One is not enough, after a failover. */
const ROLL_CALL_MS = 30 * SECOND;
/** An ask that this many threads have left unanswered goes back to its sender. */
const MOST_THREADS = 5;

/** An ask, with its row of `role_asks`. */
interface Watched extends Message {
  role: string;
  /** The threads that it has been with, as JSON. */
  tried: string;
  /** The id of the message that follows it, and the thread that this may have reached. */
  next_uid: string;
  next_to: string | null;
}

const WATCHED = `SELECT messages.*, tried, next_uid, next_to
  FROM role_asks JOIN messages ON messages.id = role_asks.message`;

interface RoleAskParts extends Foundation {
  threads: Threads;
  mailbox: Mailbox;
  link: Link;
  peers: PeerList;
  roster: Roster;
  roleSender: RoleSender;
  crossedSender: CrossedSender;
}

/**
 * Watches the open asks that this server's threads sent to a role, and passes one on when its thread
 * goes. That is a new message, under an id that was stored before, so no crash sends it twice. The
 * commit that stores it withdraws the old one.
 */
export class RoleAsks {
  private readonly alarm: Alarm;
  private isBusy = false;
  private isClosed = false;
  /** Whether an ask may have been lost since the last look, or could not be passed on then. */
  private hasWork = true;
  private rollCallAt = Number.POSITIVE_INFINITY;
  private missing = new Set<string>();
  /** The id under which an ask was last passed on. */
  private passingAs: string | undefined;

  constructor(private readonly parts: RoleAskParts) {
    const { clock, mailbox, roster, link } = parts;
    this.alarm = new Alarm(clock, () => void this.work());
    roster.lost.on(({ address, role }) => this.markLost(address, role));
    mailbox.changed.on(({ became, message }) => {
      if (!isAskToRole(message) || isRemote(message.sender)) return;
      if (became === "stored") this.watch(message);
      if (became === "answered") this.forget(message);
      if (became === "failed") this.markLost(message.recipient, message.role, message.id);
    });
    link.changed.on(() => {
      this.missing.clear();
      this.start();
    });
  }

  start(): void {
    if (!this.parts.store.get("SELECT 1 FROM role_asks")) return;
    this.planRollCall();
    this.wake();
  }

  close(): void {
    this.isClosed = true;
    this.alarm.stop();
  }

  private watch(ask: Message): void {
    const { store, clock, mailbox } = this.parts;
    const last = store.get<Watched>(`${WATCHED} WHERE next_uid = ?`, ask.uid);
    // The old ask was answered while this one was on its way.
    if (!last && ask.uid === this.passingAs) return mailbox.withdraw(ask);
    const tried = JSON.stringify([...(last ? triedOf(last) : []), ask.recipient]);
    const sql = "INSERT INTO role_asks VALUES (?, ?, ?, ?, 0, ?, NULL)";
    store.run(sql, ask.id, ask.recipient, ask.role, tried, clock.randomId());
    if (isRemote(ask.recipient)) this.planRollCall();
    if (!last) return;
    mailbox.withdraw(last);
    const now = `It is now ${label(numberOf(ask))}, to ${ask.recipient}`;
    mailbox.tell(ask.sender, `PASSED ON: ${whatBecameOf(last)}. ${now}.`);
  }

  private forget({ id }: Message): void {
    this.parts.store.run("DELETE FROM role_asks WHERE message = ?", id);
  }

  private markLost(recipient: string, role: string | null, only: number | null = null): void {
    const sql = `UPDATE role_asks SET lost = 1
      WHERE recipient = ? AND role = ? AND message = coalesce(?, message) RETURNING 1`;
    if (this.parts.store.change(sql, recipient, role, only).length > 0) this.wake();
  }

  private wake(): void {
    this.hasWork = true;
    this.alarm.within(0);
  }

  private planRollCall(): void {
    this.rollCallAt = Math.min(this.rollCallAt, this.parts.clock.steady() + ROLL_CALL_MS);
    this.alarm.within(ROLL_CALL_MS);
  }

  private async work(): Promise<void> {
    const { clock, store } = this.parts;
    if (this.isBusy) return;
    this.isBusy = true;
    try {
      if (clock.steady() >= this.rollCallAt) await this.callRoll();
      if (this.hasWork) await this.passOnLost();
    } catch (error) {
      if (!this.isClosed) store.fail(error);
    }
    this.isBusy = false;
    this.alarm.within(this.hasWork ? 0 : this.rollCallAt - clock.steady());
  }

  /** Finds the losses that nothing announces: a server that is offline, or a change that we missed. */
  private async callRoll(): Promise<void> {
    const { store, link, peers, roster } = this.parts;
    this.rollCallAt = Number.POSITIVE_INFINITY;
    const offline = link.up && (await peers.refresh().catch(unlessRefused));
    if (this.isClosed) return;
    this.start();
    // A link that is down says nothing of others. One that is off or refused will bring no answer.
    if (!offline && (link.state === "down" || link.state === "connected")) return;
    const sql = "SELECT DISTINCT recipient, role FROM role_asks WHERE recipient LIKE '%@%'";
    const before = this.missing;
    this.missing = new Set();
    for (const { recipient, role } of store.all<{ recipient: string; role: string }>(sql)) {
      if (offline && !offline.has(serverOf(recipient)) && roster.has(recipient, role)) continue;
      this.missing.add(`${recipient} ${role}`);
      if (before.has(`${recipient} ${role}`)) this.markLost(recipient, role);
    }
  }

  private async passOnLost(): Promise<void> {
    const { store } = this.parts;
    this.hasWork = false;
    for (let after = 0; !this.isClosed; ) {
      const sql = `${WATCHED} WHERE lost = 1 AND message > ? ORDER BY message LIMIT 1`;
      const ask = store.get<Watched>(sql, after);
      if (!ask) return;
      after = ask.id;
      const whyNot = await this.passOn(ask).catch(explain);
      if (whyNot === null || this.isClosed || !this.isWatched(ask)) continue;
      this.forget(ask);
      const outcome = `${whyNot}. It stays open until that thread is back, or you ack it yourself`;
      this.parts.mailbox.tell(ask.sender, `UNANSWERED: ${whatBecameOf(ask)}, and ${outcome}.`);
    }
  }

  /** Returns why it cannot be passed on, or null. */
  private async passOn(ask: Watched): Promise<string | null> {
    const { store, threads, link, roleSender, crossedSender } = this.parts;
    const { kind, sender, ref, ref_key: refKey, body, role, next_uid: uid } = ask;
    const message = {
      kind,
      sender,
      ref,
      refKey,
      fields: fieldsOf(ask),
      body,
      ackOf: null,
      role,
      uid,
    };
    const notTo = triedOf(ask);
    if (!threads.isActive(sender)) return "its sender has ended";
    if (notTo.length >= MOST_THREADS) return `${notTo.length} threads have had it`;

    const cross = async (recipient: string): Promise<Message[]> => {
      store.run("UPDATE role_asks SET next_to = ? WHERE message = ?", recipient, ask.id);
      await store.durable();
      return crossedSender.sendOnce(uid, message, [recipient], await link.ready());
    };
    const first = ask.next_to ?? undefined;
    this.passingAs = uid;
    const sent = await roleSender.offer({ message, first, notTo, cross });
    return sent ? null : "no other live thread has that role";
  }

  private isWatched({ id }: Message): boolean {
    return this.parts.store.get("SELECT 1 FROM role_asks WHERE message = ?", id) !== undefined;
  }
}

function triedOf({ tried }: Watched): string[] {
  return JSON.parse(tried);
}

function whatBecameOf(ask: Watched): string {
  const what = `your ${ask.kind} ${label(numberOf(ask))} to role:${ask.role}`;
  return `${ask.recipient} went without answering ${what}`;
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof BusError) return undefined;
  throw error;
}

/** Null for a relay that is out of reach: the next connection tries again. */
function explain(error: unknown): string | null {
  if (!(error instanceof BusError)) throw error;
  return error.code === "unavailable" ? null : `it cannot be passed on (${error.message})`;
}
