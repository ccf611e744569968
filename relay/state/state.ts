import { Multimap } from "../../packages/base/core/multimap.ts";
import type { CrossedMessage } from "../../packages/base/protocol/crossed-mail.ts";
import type { Peer, PublicChange } from "../../packages/base/protocol/records.ts";
import { SharedClaims } from "./quota.ts";
import type { Change, Counters, Delta, Embargo, Posting, ServerRecord } from "./records.ts";

const NEW_SERVER: ServerRecord = { home: null, revokedAt: 0 };

/** Everything that the relay knows, in memory. The journal is what makes it last. */
export class SharedState {
  readonly claims = new SharedClaims();
  readonly peers = new Map<string, Peer>();
  readonly servers = new Map<string, ServerRecord>();
  readonly messages = new Map<string, CrossedMessage>();
  readonly postings = new Map<string, Posting>();
  /** Each server's postings, oldest first. */
  readonly mailboxes = new Multimap<string, Posting>();
  readonly postingsByMessage = new Multimap<string, Posting>();
  /** How many messages from other servers each server has yet to store. */
  readonly undelivered = new Map<string, number>();
  readonly receiptsWaiting = new Map<string, number>();
  /** The latest terms, oldest first. */
  readonly terms = new Map<string, { firstBatch: number }>();
  /** The id that this store took when it was found to be an old copy. */
  storeId: string | undefined;
  embargo: Embargo | null = null;
  lastNumber = 0;
  lastPosting = 0;
  /** The time of the last delta replayed, or 0 in a new store. */
  replayedAt = 0;

  server(name: string): ServerRecord {
    return this.servers.get(name) ?? NEW_SERVER;
  }

  /** Undefined for a name that no home has. Format 1 had no secret but the home's id. */
  secretsOf(name: string): string[] | undefined {
    const { home, secrets } = this.server(name);
    return secrets ?? (home === null ? undefined : [home]);
  }

  takenNames(): string[] {
    return [...this.servers.keys()].filter((name) => this.secretsOf(name) !== undefined);
  }

  counters(): Counters {
    return { token: this.claims.lastToken, number: this.lastNumber, posting: this.lastPosting };
  }

  apply(change: Change): void {
    if (change.table === "peer") this.putPeer(change.id, change.value);
    else if (change.table === "server") put(this.servers, change.id, change.value);
    else if (change.table === "message") put(this.messages, change.id, change.value);
    else if (change.table === "posting") this.putPosting(change.id, change.value);
    else if (change.table === "embargo") this.embargo = change.value;
    else if (change.table === "term") put(this.terms, change.id, change.value);
    else if (change.table === "store") this.storeId = change.value?.id;
    else if (change.table !== "seal") this.claims.apply(change);
  }

  replay({ at, shiftMs, counters, changes }: Delta): void {
    if (shiftMs !== 0) this.shift(shiftMs);
    for (const change of changes) this.apply(change);
    this.claims.lastToken = counters.token;
    this.lastNumber = counters.number;
    this.lastPosting = counters.posting;
    this.replayedAt = at;
  }

  /**
   * Moves every deadline. A relay that takes over cannot know how long there was no relay, nor how
   * its clock compares, so each claim keeps the time that it had left at the last batch.
   */
  shift(ms: number): void {
    this.claims.shift(ms);
    if (this.embargo) this.embargo = { ...this.embargo, until: this.embargo.until + ms };
  }

  /** The changes that build this state from nothing. */
  records(): Change[] {
    const all: Change[] = [{ table: "embargo", id: "", value: this.embargo }];
    if (this.storeId) all.push({ table: "store", id: "", value: { id: this.storeId } });
    for (const [id, value] of this.terms) all.push({ table: "term", id, value });
    for (const [id, value] of this.claims.holdings) all.push({ table: "holding", id, value });
    for (const [id, value] of this.claims.waiters) all.push({ table: "waiter", id, value });
    for (const [id, value] of this.claims.wanted) all.push({ table: "nudge", id, value });
    for (const [id, value] of this.peers) all.push({ table: "peer", id, value });
    for (const [id, value] of this.servers) all.push({ table: "server", id, value });
    for (const [id, value] of this.messages) all.push({ table: "message", id, value });
    for (const [id, value] of this.postings) all.push({ table: "posting", id, value });
    return all;
  }

  /** What a server copies when it connects. */
  publicRecords(): PublicChange[] {
    const all: PublicChange[] = [];
    for (const [id, value] of this.claims.holdings) {
      if (!value.lapsed) all.push({ table: "holding", id, value });
    }
    for (const [id, value] of this.claims.waiters) all.push({ table: "waiter", id, value });
    for (const [id, value] of this.peers) all.push({ table: "peer", id, value });
    return all;
  }

  private putPeer(id: string, value: Peer | null): void {
    this.claims.count(this.peers.get(id), -1);
    this.claims.count(value, 1);
    put(this.peers, id, value);
  }

  private putPosting(id: string, value: Posting | null): void {
    const posting = value ?? this.postings.get(id);
    if (!posting) return;
    put(this.postings, id, value);
    const edit = value ? "add" : "delete";
    this.mailboxes[edit](posting.to, posting);
    const tally = (counts: Map<string, number>, count: number): void =>
      put(counts, posting.to, (counts.get(posting.to) ?? 0) + (value ? count : -count) || null);
    if (posting.item.type === "receipts") tally(this.receiptsWaiting, posting.item.receipts.length);
    if (posting.item.type !== "message") return;
    const { messageId } = posting.item;
    this.postingsByMessage[edit](messageId, posting);
    const copies = this.messages.get(messageId)?.copies ?? [];
    tally(this.undelivered, copies.filter(({ to }) => to.endsWith(`@${posting.to}`)).length);
  }
}

function put<V>(map: Map<string, V>, id: string, value: V | null): void {
  if (value === null) map.delete(id);
  else map.set(id, value);
}
