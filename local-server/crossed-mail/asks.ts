import {
  isJob,
  isRemote,
  LIMITS,
  serverOf,
  threadOf,
  timestamp,
} from "../../packages/base/core/index.ts";
import {
  ASKS_PER_REQUEST,
  type MessageRow,
  type MessageState,
  type OpenAsk,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import type { Message } from "../messages/index.ts";
import type { Store } from "../store/index.ts";
import { shownRef } from "./content.ts";

/** The relay's list of the crossed asks that are open, and this server's part of it. */
export class CrossedAsks implements LinkFeature {
  constructor(
    private readonly store: Store,
    private readonly link: Link,
  ) {}

  /** Oldest first. With `thread`, only those that it sent or was sent. */
  async list(olderThanMs: number, thread: string | null): Promise<MessageRow[]> {
    const { asks } = await this.link.read({ op: "asks", olderThanMs, thread });
    return asks.map((ask) => rowOf(ask, this.link.server));
  }

  /** The relay's store may be new or old, so it is told what is open here. */
  reconcile(connection: Connection): void {
    if (!connection.supports("asks")) return;
    const sql = `SELECT * FROM messages INDEXED BY messages_open
      WHERE ack_required = 1 AND answered_at IS NULL AND uid IS NOT NULL AND server = ?
      ORDER BY created_at, id`;
    const open = this.store
      .all<Message>(sql, this.link.server)
      .filter(({ sender, recipient }) => isRemote(recipient) || isFromJob(sender))
      .slice(-LIMITS.openAsksPerServer)
      .map((message) => this.askOf(message));
    for (let first = true; first || open.length > 0; first = false) {
      const asks = open.splice(0, ASKS_PER_REQUEST);
      connection.request({ op: "restateAsks", asks, first }).catch(ignore);
    }
  }

  private askOf(message: Message): OpenAsk {
    const inFull = (address: string): string =>
      isRemote(address) ? address : this.link.addressOf(address);
    return {
      uid: message.uid ?? "",
      number: message.xn ?? 0,
      kind: message.kind,
      ref: shownRef({ refKey: message.ref_key }),
      from: inFull(message.sender),
      to: inFull(message.recipient),
      sentAt: message.created_at,
      deliveredAt: message.delivered_at,
      readAt: message.read_at,
      failed: message.failed_at !== null,
    };
  }
}

function isFromJob(sender: string): boolean {
  return isRemote(sender) && isJob(serverOf(sender));
}

function stateOfAsk({ readAt, deliveredAt, failed }: OpenAsk): MessageState {
  if (readAt !== null) return "read";
  if (deliveredAt !== null) return "delivered";
  return failed ? "failed" : "stored";
}

function rowOf(ask: OpenAsk, ownServer: string | null): MessageRow {
  const { number, kind, ref, from, to, sentAt, deliveredAt, readAt } = ask;
  return {
    seq: `x${number}`,
    kind,
    from_thread: from,
    to_addr: to,
    ref,
    ref_key: ref,
    fields: "{}",
    body: null,
    ack_required: 1,
    ack_of: null,
    created_ts: timestamp(sentAt),
    delivered_ts: deliveredAt === null ? null : timestamp(deliveredAt),
    read_ts: readAt === null ? null : timestamp(readAt),
    state: stateOfAsk(ask),
    shared: true,
    outgoing: serverOf(from) === ownServer,
    relay_id: number,
    from_server: serverOf(from),
    to_thread: threadOf(to),
    to_server: serverOf(to),
  };
}
