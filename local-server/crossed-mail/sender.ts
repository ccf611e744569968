import { hash } from "node:crypto";
import { BusError, HOUR, isRemote } from "../../packages/base/core/index.ts";
import { isOwnKey } from "../../packages/base/protocol/index.ts";
import { type Call, type Foundation, KEY_LASTS_MS } from "../base/index.ts";
import type { Connection, Link } from "../link/index.ts";
import type { Composed, Mailbox, Message } from "../messages/index.ts";
import type { Membership } from "../peers/index.ts";
import type { Sealer } from "./sealer.ts";

const REUSE_ID_MS = HOUR;
const RUN_AGAIN = "Running the same command again within an hour will not deliver it twice";

/** A send whose outcome is unknown. One to a role has the thread that was `chosen`. */
interface Try {
  uid: string;
  chosen: string | null;
}

/**
 * Sends messages to other servers. A send's id is on disk before its caller hears of a failure, and
 * stays until its outcome is known, so that the next identical send is recognised as the same one.
 */
export class CrossedSender {
  private readonly inFlight = new Set<string>();

  constructor(
    private readonly base: Foundation,
    private readonly link: Link,
    private readonly mailbox: Mailbox,
    private readonly membership: Membership,
    private readonly sealer: Sealer,
  ) {}

  /** Returns this server's copies of what went to the remote ones among `recipients`. */
  send(message: Composed, recipients: string[], call: Call<unknown>): Promise<Message[]> {
    return this.link.repeating(() => this.trySend(message, recipients, call));
  }

  private async trySend(
    message: Composed,
    recipients: string[],
    call: Call<unknown>,
  ): Promise<Message[]> {
    const { store, clock } = this.base;
    const { sender: thread } = message;
    const { fingerprint, reuseMs } = identify(message, recipients, call);
    const connection = await this.membership.connectionFor(thread).catch((error: unknown) => {
      const earlier = this.unsure(fingerprint, reuseMs);
      if (!earlier) throw explain(error, "The message was not sent");
      // The hour counts from each try, as an outage may last longer.
      this.noteTry(earlier, fingerprint);
      throw explain(error, `The earlier try may have gone out. ${RUN_AGAIN}`);
    });

    const earlier = this.unsure(fingerprint, reuseMs);
    const uid = earlier?.uid ?? clock.randomId();
    const chosen = message.role === undefined ? null : recipients.join();
    store.run("DELETE FROM unsure_sends WHERE tried_at < ?", clock.wall() - KEY_LASTS_MS);
    this.noteTry({ uid, chosen }, fingerprint);
    this.inFlight.add(uid);
    try {
      // Only a key makes a repeat safe after a crash. Without one, the two syncs run side by side.
      if (call.turn) await store.durable();
      const copies = await this.sendOnce(uid, message, recipients, connection, call.notes);
      store.run("DELETE FROM unsure_sends WHERE uid = ?", uid);
      return copies;
    } catch (error) {
      if (connection.closeReason)
        throw explain(error, `The message may have gone out. ${RUN_AGAIN}`);
      const isGone = error instanceof BusError && error.code === "unknown_address";
      const isSettled = !earlier || (isGone && chosen !== null);
      if (isSettled) store.run("DELETE FROM unsure_sends WHERE uid = ?", uid);
      if (!isGone) throw error;
      throw new BusError(error.code, `${error.message}. See: ${call.caller.program} peers`);
    } finally {
      this.inFlight.delete(uid);
    }
  }

  /** Sends under the id `uid`, unless an earlier try got through: reconciling then brought our copy. */
  async sendOnce(
    uid: string,
    message: Composed,
    recipients: string[],
    connection: Connection,
    notes: string[] = [],
  ): Promise<Message[]> {
    const { sender: thread, role } = message;
    const sent = this.mailbox.withUid(uid, thread);
    if (sent.length > 0) return sent;
    const to = recipients.filter(isRemote);
    const sealed = this.sealer.seal(uid, thread, to, message);
    // Our own copy comes as mail, ahead of the reply.
    const { offline } = await connection.request({ op: "send", thread, to, role, ...sealed });
    for (const server of offline) {
      notes.push(`${server} is offline. The relay keeps the message until it is back`);
    }
    return this.mailbox.withUid(uid, thread);
  }

  /** The thread that an earlier try of this send to a role may have reached. */
  unsureRecipient(message: Composed, call: Call<unknown>): string | undefined {
    const { fingerprint, reuseMs } = identify(message, [], call);
    return this.unsure(fingerprint, reuseMs)?.chosen ?? undefined;
  }

  private noteTry({ uid, chosen }: Try, fingerprint: string): void {
    const { store, clock } = this.base;
    const sql = "REPLACE INTO unsure_sends VALUES (?, ?, ?, ?)";
    store.run(sql, uid, fingerprint, clock.wall(), chosen);
  }

  private unsure(fingerprint: string, withinMs: number): Try | undefined {
    const sql =
      "SELECT uid, chosen FROM unsure_sends WHERE fingerprint = ? AND tried_at >= ? ORDER BY tried_at";
    const tries = this.base.store.all<Try>(sql, fingerprint, this.base.clock.wall() - withinMs);
    return tries.find(({ uid }) => !this.inFlight.has(uid));
  }
}

/** What a repeat of a send has in common with it, and for how long. */
function identify(
  message: Composed,
  recipients: string[],
  call: Call<unknown>,
): { fingerprint: string; reuseMs: number } {
  // A command that is run again after rc 69 has a new key of its own, and is still the same send.
  const key = isOwnKey(call.turn?.key) ? undefined : call.turn?.key;
  const named = message.role === undefined ? recipients.toSorted() : [];
  const fingerprint = hash("sha256", JSON.stringify([message, named, key]));
  return { fingerprint, reuseMs: key === undefined ? REUSE_ID_MS : KEY_LASTS_MS };
}

function explain(error: unknown, outcome: string): unknown {
  const unreachable = error instanceof BusError && error.code === "unavailable";
  return unreachable ? new BusError(error.code, `${error.message}. ${outcome}`) : error;
}
