import { hash } from "node:crypto";
import { BusError, HOUR, isRemote } from "../../packages/base/core/index.ts";
import { isOwnKey } from "../../packages/base/protocol/index.ts";
import { type Call, type Foundation, KEY_LASTS_MS } from "../base/index.ts";
import type { Composed, Mailbox, Message } from "../messages/index.ts";
import type { Membership } from "../peers/index.ts";
import type { Sealer } from "./sealer.ts";

const REUSE_ID_MS = HOUR;
const RUN_AGAIN = "Running the same command again within an hour will not deliver it twice";

/**
 * Sends messages to other servers. A send's id is on disk before its caller hears of a failure, and
 * stays until its outcome is known, so that the next identical send is recognised as the same one.
 */
export class CrossedSender {
  private readonly inFlight = new Set<string>();

  constructor(
    private readonly base: Foundation,
    private readonly mailbox: Mailbox,
    private readonly membership: Membership,
    private readonly sealer: Sealer,
  ) {}

  /** Returns this server's copies of what went to the remote ones among `recipients`. */
  async send(message: Composed, recipients: string[], call: Call<unknown>): Promise<Message[]> {
    const { store, clock } = this.base;
    const { sender: thread } = message;
    // A command that is run again after rc 69 has a new key of its own, and is still the same send.
    const key = isOwnKey(call.turn?.key) ? undefined : call.turn?.key;
    const fingerprint = hash("sha256", JSON.stringify([message, recipients.toSorted(), key]));
    const reuseMs = key === undefined ? REUSE_ID_MS : KEY_LASTS_MS;
    const connection = await this.membership.connectionFor(thread).catch((error: unknown) => {
      const earlier = this.unsureId(fingerprint, reuseMs);
      if (!earlier) throw explain(error, "The message was not sent");
      // The hour counts from each try, as an outage may last longer.
      this.noteTry(earlier, fingerprint);
      throw explain(error, `The earlier try may have gone out. ${RUN_AGAIN}`);
    });

    const earlierId = this.unsureId(fingerprint, reuseMs);
    const uid = earlierId ?? clock.randomId();
    store.run("DELETE FROM unsure_sends WHERE tried_at < ?", clock.wall() - KEY_LASTS_MS);
    this.noteTry(uid, fingerprint);
    this.inFlight.add(uid);
    try {
      // Only a key makes a repeat safe after a crash. Without one, the two syncs run side by side.
      if (call.turn) await store.durable();
      // Reconciling brought our copy if the earlier try got through.
      const alreadySent = earlierId !== undefined && this.mailbox.withUid(uid, thread).length > 0;
      if (!alreadySent) {
        const to = recipients.filter(isRemote);
        const sealed = this.sealer.seal(uid, thread, to, message);
        const request = { op: "send", thread, to, ...sealed } as const;
        // Our own copy comes as mail, ahead of the reply.
        for (const server of (await connection.request(request)).offline) {
          call.notes.push(`${server} is offline. The relay keeps the message until it is back`);
        }
      }
      store.run("DELETE FROM unsure_sends WHERE uid = ?", uid);
      return this.mailbox.withUid(uid, thread);
    } catch (error) {
      if (connection.closeReason)
        throw explain(error, `The message may have gone out. ${RUN_AGAIN}`);
      if (earlierId === undefined) store.run("DELETE FROM unsure_sends WHERE uid = ?", uid);
      if (!(error instanceof BusError) || error.code !== "unknown_address") throw error;
      throw new BusError(error.code, `${error.message}. See: ${call.caller.program} peers`);
    } finally {
      this.inFlight.delete(uid);
    }
  }

  private noteTry(uid: string, fingerprint: string): void {
    const { store, clock } = this.base;
    store.run("REPLACE INTO unsure_sends VALUES (?, ?, ?)", uid, fingerprint, clock.wall());
  }

  private unsureId(fingerprint: string, withinMs: number): string | undefined {
    const sql =
      "SELECT uid FROM unsure_sends WHERE fingerprint = ? AND tried_at >= ? ORDER BY tried_at";
    const since = this.base.clock.wall() - withinMs;
    const tries = this.base.store.all<{ uid: string }>(sql, fingerprint, since);
    return tries.find(({ uid }) => !this.inFlight.has(uid))?.uid;
  }
}

function explain(error: unknown, outcome: string): unknown {
  const unreachable = error instanceof BusError && error.code === "unavailable";
  return unreachable ? new BusError(error.code, `${error.message}. ${outcome}`) : error;
}
