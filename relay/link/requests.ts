import {
  claim,
  evict,
  heartbeat,
  needsJoin,
  release,
  withdraw,
} from "../../packages/base/core/claims/index.ts";
import { BusError, isJob, serverOf } from "../../packages/base/core/index.ts";
import {
  type BoardOp,
  type Item,
  isOfBoards,
  type LinkOp,
  type ReplyTo,
  type RequestOf,
} from "../../packages/base/protocol/index.ts";
import {
  acceptSecrets,
  confirm,
  listAsks,
  postReceipts,
  refuseInGracePeriod,
  requireMailConfirmed,
  reseal,
  resend,
  restateAsks,
  send,
  stopAwaiting,
  type Transaction,
} from "../state/index.ts";
import type { Term } from "../term/index.ts";
import { BoardRequests } from "./board-requests.ts";
import { checkExtent } from "./extents.ts";
import { dispatch, type Handlers } from "./handlers.ts";

/** `Member` answers `rotate` and `renew` itself, as they are about the connection, and the reads of the store. */
type StateOp = Exclude<LinkOp, "rotate" | "renew" | "log" | "history">;
export type StateRequest = RequestOf<StateOp>;

/** A method for each request. It refuses before it writes, and its reply leaves after the commit. */
class Requests implements Handlers<Exclude<StateOp, BoardOp>> {
  constructor(
    private readonly term: Term,
    private readonly txn: Transaction,
    /** The name in the sender's token. A request names only the thread, so it cannot be another's. */
    private readonly server: string,
  ) {}

  ping(): null {
    return null;
  }

  claim(request: RequestOf<"claim">): ReplyTo<"claim"> {
    const { thread, key, spelled, extent, reason, ttlMs, maxWaitMs } = request;
    const { txn, server } = this;
    const owner = this.claimant(thread, key);
    refuseInGracePeriod(txn);
    this.term.boards.refusePlainClaim(key);
    checkExtent(request);
    if (txn.state.claims.live(key)?.owner !== owner) {
      txn.state.claims.requireQuota(txn, server);
      requireMailConfirmed(txn, server);
    }
    return txn.decide((step) =>
      claim(step, { key, spelled, extent, owner, reason, ttlMs, maxWaitMs }),
    );
  }

  heartbeat({ thread, key }: RequestOf<"heartbeat">): ReplyTo<"heartbeat"> {
    const owner = this.claimant(thread, key);
    // In a store that was put back, a server that is cut off may hold it too.
    if (this.txn.state.claims.live(key)?.owner === owner) refuseInGracePeriod(this.txn);
    return this.txn.decide((step) => heartbeat(step, owner, key));
  }

  release({ thread, key, forceReason, token }: RequestOf<"release">): ReplyTo<"release"> {
    const owner = this.claimant(thread, key);
    return this.txn.decide((step) => release(step, owner, key, forceReason, token));
  }

  lease({ key, extent, mostWaiters }: RequestOf<"lease">): ReplyTo<"lease"> {
    const { txn, term } = this;
    refuseInGracePeriod(txn);
    const resource = { key, spelled: key, extent };
    checkExtent(resource);
    const status = txn.decide(({ table }) => table.statusOf(resource, mostWaiters));
    return { ...status, store: term.storeId, now: txn.now };
  }

  withdraw({ thread, key, cause }: RequestOf<"withdraw">): null {
    this.term.boards.withdraw(this.txn, this.addressOf(thread), key, cause);
    this.txn.decide((step) => withdraw(step, this.addressOf(thread), key, cause));
    return null;
  }

  reconciled(): null {
    stopAwaiting(this.txn, this.server);
    this.term.boards.upkeep.reconciled(this.txn, this.server);
    return null;
  }

  renewSecret({ secret }: RequestOf<"renewSecret">): null {
    const { txn, server } = this;
    if (txn.state.server(server).secrets?.includes(secret)) acceptSecrets(txn, server, [secret]);
    return null;
  }

  join({ thread, description, activity, capabilities, roles }: RequestOf<"join">): ReplyTo<"join"> {
    const { txn, server } = this;
    const address = this.addressOf(thread);
    const old = txn.state.peers.get(address);
    if (!old) txn.state.claims.requireQuota(txn, server);
    const peer = {
      address,
      description,
      activity,
      capabilities,
      roles,
      joinedAt: old?.joinedAt ?? txn.now,
    };
    // A job reads no mail, so it is never a peer.
    if (!isJob(server)) txn.write({ table: "peer", id: address, value: peer });
    return peer;
  }

  leave({ thread, cause }: RequestOf<"leave">): ReplyTo<"leave"> {
    // An agent that has exited is still a peer, whose mail waits for it.
    if (cause !== "exited") this.unlist({ thread });
    if (cause !== "left") this.term.boards.depart(this.txn, this.addressOf(thread));
    return { released: this.txn.decide((step) => evict(step, [this.addressOf(thread)], cause)) };
  }

  unlist({ thread }: { thread: string }): null {
    const id = this.addressOf(thread);
    if (this.txn.state.peers.has(id)) this.txn.write({ table: "peer", id, value: null });
    return null;
  }

  peers(): ReplyTo<"peers"> {
    const { servers, peers } = this.txn.state;
    const met = [...servers].flatMap(([name, { home }]) => (home && !isJob(name) ? [name] : []));
    return { servers: met, offline: this.offlineAmong([...met, ...peers.keys()]) };
  }

  report({ findings }: RequestOf<"report">): null {
    this.txn.write({ table: "report", id: this.server, value: { findings, offline: null } });
    return null;
  }

  edits({ server: to, box }: RequestOf<"edits">): null {
    const { term, server } = this;
    if (!term.connected.get(to)?.capabilities.includes("edits")) return null;
    const item: Item = { type: "edits", server, box };
    // As text, so that its size counts against a server that does not read.
    term.fanout.readers.get(to)?.push(JSON.stringify(item));
    return null;
  }

  send(request: RequestOf<"send">): ReplyTo<"send"> {
    const offline = this.offlineAmong(request.to);
    return { copies: send(this.txn, this.joined(request.thread), request, offline), offline };
  }

  resend(request: RequestOf<"resend">): null {
    resend(this.txn, this.addressOf(request.thread), request);
    return null;
  }

  asks({ olderThanMs, thread }: RequestOf<"asks">): ReplyTo<"asks"> {
    const { state, now } = this.txn;
    // A restated ask is dated by its server, whose clock may be ahead.
    const sentBy = olderThanMs === 0 ? Number.POSITIVE_INFINITY : now - olderThanMs;
    return { asks: listAsks(state, sentBy, thread && this.addressOf(thread)) };
  }

  restateAsks(request: RequestOf<"restateAsks">): null {
    restateAsks(this.txn, this.server, request);
    return null;
  }

  reseal(request: RequestOf<"reseal">): null {
    reseal(this.txn, this.server, request);
    return null;
  }

  receipts(request: RequestOf<"receipts">): null {
    postReceipts(this.txn, this.server, request);
    return null;
  }

  confirm({ ids }: RequestOf<"confirm">): null {
    confirm(this.txn, this.server, ids);
    return null;
  }

  private addressOf(thread: string): string {
    return `${thread}@${this.server}`;
  }

  private joined(thread: string): string {
    const address = this.addressOf(thread);
    if (this.txn.state.peers.has(address) || isJob(this.server)) return address;
    throw new BusError("not_joined", `${address} is not in the shared space`);
  }

  private claimant(thread: string, key: string): string {
    return needsJoin(key) ? this.joined(thread) : this.addressOf(thread);
  }

  private offlineAmong(addresses: string[]): string[] {
    return [...new Set(addresses.map(serverOf))].filter((name) => !this.term.connected.has(name));
  }
}

export function answer(request: StateRequest, term: Term, txn: Transaction, server: string): Item {
  try {
    const value = isOfBoards(request)
      ? dispatch<Exclude<BoardOp, "log">>(request, new BoardRequests(term.boards, txn, server))
      : dispatch<Exclude<StateOp, BoardOp>>(request, new Requests(term, txn, server));
    return { type: "reply", value };
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    return refusal(error);
  }
}

export function refusal({ code, message, details }: BusError): Item {
  return { type: "refusal", error: { code, message, details } };
}
