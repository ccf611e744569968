import {
  claim,
  evict,
  heartbeat,
  needsJoin,
  release,
} from "../../packages/base/core/claims/index.ts";
import { BUS_SENDER, BusError, serverOf } from "../../packages/base/core/index.ts";
import {
  CAPABILITIES,
  type Item,
  type LinkOp,
  type ReplyTo,
  type RequestOf,
} from "../../packages/base/protocol/index.ts";
import {
  acceptSecrets,
  confirm,
  forwardReceipts,
  refuseInGracePeriod,
  requireMailConfirmed,
  resend,
  send,
  stopAwaiting,
  type Transaction,
} from "../state/index.ts";
import type { Term } from "../term/index.ts";

interface RequestContext {
  txn: Transaction;
  /** The name in the sender's token. A request names only the thread, so it cannot be another's. */
  server: string;
  term: Term;
}

/** `Member` answers `rotate` itself, as it is about the connection. */
type StateOp = Exclude<LinkOp, "rotate">;
export type StateRequest = RequestOf<StateOp>;

/** A handler refuses before it writes. Its reply leaves only after the commit. */
type Handlers = {
  [Op in StateOp]: (request: RequestOf<Op>, context: RequestContext) => ReplyTo<Op>;
};

function joined({ txn, server }: RequestContext, thread: string): string {
  const address = `${thread}@${server}`;
  if (txn.state.peers.has(address)) return address;
  throw new BusError("not_joined", `${address} is not in the shared space`);
}

function claimant(context: RequestContext, thread: string, key: string): string {
  return needsJoin(key) ? joined(context, thread) : `${thread}@${context.server}`;
}

function offlineAmong(addresses: string[], { term }: RequestContext): string[] {
  return [...new Set(addresses.map(serverOf))].filter((server) => !term.connected.has(server));
}

const handlers: Handlers = {
  ping: (): null => null,

  claim(
    { thread, key, spelled, reason, ttlMs, maxWaitMs }: RequestOf<"claim">,
    context: RequestContext,
  ): ReplyTo<"claim"> {
    const owner = claimant(context, thread, key);
    const { txn, server } = context;
    refuseInGracePeriod(txn);
    if (txn.state.claims.live(key)?.owner !== owner) {
      txn.state.claims.requireQuota(txn, server);
      requireMailConfirmed(txn, server);
    }
    return txn.decide((step) => claim(step, { key, spelled, owner, reason, ttlMs, maxWaitMs }));
  },

  heartbeat(
    { thread, key }: RequestOf<"heartbeat">,
    context: RequestContext,
  ): ReplyTo<"heartbeat"> {
    const owner = claimant(context, thread, key);
    // In a store that was put back, a server that is cut off may hold it too.
    if (context.txn.state.claims.live(key)?.owner === owner) refuseInGracePeriod(context.txn);
    return context.txn.decide((step) => heartbeat(step, owner, key));
  },

  release(
    { thread, key, forceReason }: RequestOf<"release">,
    context: RequestContext,
  ): ReplyTo<"release"> {
    const owner = claimant(context, thread, key);
    return context.txn.decide((step) => release(step, owner, key, forceReason));
  },

  lease({ key, mostWaiters }: RequestOf<"lease">, { txn, term }: RequestContext): ReplyTo<"lease"> {
    refuseInGracePeriod(txn);
    return {
      ...txn.decide((step) => step.table.statusOf({ key, spelled: key }, mostWaiters)),
      store: term.storeId,
      now: txn.now,
    };
  },

  withdraw({ thread, key }: RequestOf<"withdraw">, { txn, server }: RequestContext): null {
    txn.decide((step) => release(step, `${thread}@${server}`, key, null));
    return null;
  },

  reconciled(_request: RequestOf<"reconciled">, { txn, server }: RequestContext): null {
    stopAwaiting(txn, server);
    return null;
  },

  renewSecret({ secret }: RequestOf<"renewSecret">, { txn, server }: RequestContext): null {
    if (txn.state.server(server).secrets?.includes(secret)) acceptSecrets(txn, server, [secret]);
    return null;
  },

  join(
    { thread, description, activity }: RequestOf<"join">,
    { txn, server }: RequestContext,
  ): ReplyTo<"join"> {
    const address = `${thread}@${server}`;
    const old = txn.state.peers.get(address);
    if (!old) txn.state.claims.requireQuota(txn, server);
    const peer = { address, description, activity, joinedAt: old?.joinedAt ?? txn.now };
    txn.write({ table: "peer", id: address, value: peer });
    return peer;
  },

  leave({ thread, cause }: RequestOf<"leave">, { txn, server }: RequestContext): ReplyTo<"leave"> {
    const address = `${thread}@${server}`;
    if (txn.state.peers.has(address)) txn.write({ table: "peer", id: address, value: null });
    return { released: txn.decide((step) => evict(step, [address], cause)) };
  },

  unlist({ thread }: RequestOf<"unlist">, { txn, server }: RequestContext): null {
    txn.write({ table: "peer", id: `${thread}@${server}`, value: null });
    return null;
  },

  peers: (_request: RequestOf<"peers">, context: RequestContext): ReplyTo<"peers"> => ({
    offline: offlineAmong([...context.txn.state.peers.keys()], context),
  }),

  send: (request: RequestOf<"send">, context: RequestContext): ReplyTo<"send"> => ({
    copies: send(context.txn, joined(context, request.thread), request),
    offline: offlineAmong(request.to, context),
  }),

  notify(request: RequestOf<"notify">, { txn, server }: RequestContext): null {
    send(txn, `${BUS_SENDER}@${server}`, { ...request, to: [request.to] });
    return null;
  },

  forward({ to, thread, body }: RequestOf<"forward">, context: RequestContext): ReplyTo<"forward"> {
    const { txn, server: from, term } = context;
    const addressee = term.connected.get(to);
    if (thread !== null) joined(context, thread);
    if (addressee && !addressee.capabilities.includes("forwarding")) {
      const lack = `${to} does not support ${CAPABILITIES.forwarding}`;
      throw new BusError("unsupported", `${lack}: upgrade bus there`);
    }
    const online = addressee !== undefined;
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

  confirm({ ids }: RequestOf<"confirm">, { txn, server }: RequestContext): null {
    confirm(txn, server, ids);
    return null;
  },
};

export function answer<Op extends StateOp>(request: RequestOf<Op>, context: RequestContext): Item {
  try {
    return { type: "reply", value: handlers[request.op](request, context) };
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    return refusal(error);
  }
}

export function refusal({ code, message }: BusError): Item {
  return { type: "refusal", error: { code, message } };
}
