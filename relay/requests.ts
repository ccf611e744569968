import { claim, heartbeat, release } from "../packages/core/claims/rules.ts";
import { BusError } from "../packages/core/errors.ts";
import { BUS_SENDER, serverOf } from "../packages/core/names.ts";
import type { LinkOp, ReplyTo, RequestOf } from "../packages/protocol/link.ts";
import { confirm, forwardReceipts, resend, send } from "./mail.ts";
import { easeEmbargo, join, leave, requireNoEmbargo } from "./membership.ts";
import { requireMailConfirmed, requireShare } from "./shares.ts";
import type { Transaction } from "./transaction.ts";

export interface RequestContext {
  txn: Transaction;
  /** The name in the sender's token. A request names only the thread, so it cannot be another's. */
  server: string;
  store: string;
  isOnline(server: string): boolean;
}

/** A handler refuses before it writes. Its reply leaves only after the commit. */
type Handlers = {
  [Op in LinkOp]: (request: RequestOf<Op>, context: RequestContext) => ReplyTo<Op>;
};

function joined({ txn, server }: RequestContext, thread: string): string {
  const address = `${thread}@${server}`;
  if (txn.state.peers.has(address)) return address;
  throw new BusError("not_joined", `${address} is not in the shared space`);
}

function offlineAmong(addresses: string[], { isOnline }: RequestContext): string[] {
  return [...new Set(addresses.map(serverOf))].filter((server) => !isOnline(server));
}

const handlers: Handlers = {
  ping: (): null => null,

  claim(
    { thread, key, spelled, reason, ttlMs, maxWaitMs }: RequestOf<"claim">,
    context: RequestContext,
  ): ReplyTo<"claim"> {
    const owner = joined(context, thread);
    const { txn, server } = context;
    requireNoEmbargo(txn);
    if (txn.state.claims.live(key)?.owner !== owner) {
      requireShare(txn, server);
      requireMailConfirmed(txn, server);
    }
    return txn.decide((step) => claim(step, { key, spelled, owner, reason, ttlMs, maxWaitMs }));
  },

  heartbeat(
    { thread, key }: RequestOf<"heartbeat">,
    context: RequestContext,
  ): ReplyTo<"heartbeat"> {
    const owner = joined(context, thread);
    return context.txn.decide((step) => heartbeat(step, owner, key));
  },

  release(
    { thread, key, forceReason }: RequestOf<"release">,
    context: RequestContext,
  ): ReplyTo<"release"> {
    const owner = joined(context, thread);
    return context.txn.decide((step) => release(step, owner, key, forceReason));
  },

  lease({ key }: RequestOf<"lease">, { txn, store }: RequestContext): ReplyTo<"lease"> {
    requireNoEmbargo(txn);
    return {
      ...txn.decide((step) => step.table.standing({ key, spelled: key })),
      store,
      now: txn.now,
    };
  },

  withdraw({ thread, key }: RequestOf<"withdraw">, { txn, server }: RequestContext): null {
    txn.decide((step) => release(step, `${thread}@${server}`, key, null));
    return null;
  },

  reconciled(_request: RequestOf<"reconciled">, { txn, server }: RequestContext): null {
    easeEmbargo(txn, server);
    return null;
  },

  join(request: RequestOf<"join">, { txn, server }: RequestContext): ReplyTo<"join"> {
    const address = `${request.thread}@${server}`;
    if (!txn.state.peers.has(address)) requireShare(txn, server);
    return join(txn, address, request);
  },

  leave: (
    { thread, cause }: RequestOf<"leave">,
    { txn, server }: RequestContext,
  ): ReplyTo<"leave"> => ({
    released: leave(txn, `${thread}@${server}`, cause),
  }),

  peers: (_request: RequestOf<"peers">, context: RequestContext): ReplyTo<"peers"> => ({
    offline: offlineAmong([...context.txn.state.peers.keys()], context),
  }),

  send: (request: RequestOf<"send">, context: RequestContext): ReplyTo<"send"> => ({
    copies: send(context.txn, joined(context, request.thread), request),
    offline: offlineAmong(request.to, context),
  }),

  notify({ draft, to }: RequestOf<"notify">, { txn, server }: RequestContext): null {
    send(txn, `${BUS_SENDER}@${server}`, { draft, to: [to] });
    return null;
  },

  forward({ to, thread, body }: RequestOf<"forward">, context: RequestContext): ReplyTo<"forward"> {
    const { txn, server: from, isOnline } = context;
    if (thread !== null) joined(context, thread);
    const online = isOnline(to);
    if (online) {
      txn.outgoing.push({ to, item: { type: "forwarded", from, thread, at: txn.now, body } });
    }
    return { online };
  },

  resend(request: RequestOf<"resend">, { txn, server }: RequestContext): null {
    resend(txn, `${request.thread}@${server}`, request);
    return null;
  },

  receipts(request: RequestOf<"receipts">, { txn, server }: RequestContext): null {
    forwardReceipts(txn, server, request);
    return null;
  },

  confirm({ upTo }: RequestOf<"confirm">, { txn, server }: RequestContext): null {
    confirm(txn, server, upTo);
    return null;
  },
};

export function handleRequest<Op extends LinkOp>(
  op: Op,
  request: RequestOf<Op>,
  context: RequestContext,
): ReplyTo<Op> {
  return handlers[op](request, context);
}
