import { type ClaimEvent, subjectOf } from "../../packages/base/core/claims/index.ts";
import { isJob, Multimap, serverOf } from "../../packages/base/core/index.ts";
import {
  type BoardHead,
  type ClaimEnd,
  type Item,
  isClaimChange,
  type PublicChange,
  type Welcome,
} from "../../packages/base/protocol/index.ts";
import type { Cancel, Clock } from "../../packages/base/system/index.ts";
import type { Change, SharedState, Transaction } from "../state/index.ts";

export interface Reader {
  /** A string is the JSON of one item, or of several with commas between. */
  push(item: Item | string): void;
}

type Committed = Pick<Transaction, "changes" | "events" | "heads" | "privateTo">;

interface Latest {
  change: PublicChange;
  privateTo: string | null;
  /** No server's copy has a record under this id. */
  isUnseen?: boolean;
}

const CHANGES_PER_PIECE = 500;
const BEGINNINGS: ClaimEvent["type"][] = ["acquired", "granted", "queued"];

/**
 * Tells the connected servers of each commit. Mail goes at once. No guarantee rests on a server's
 * copy of the claims, peers and heads, so changes to those are coalesced, for longer with more servers.
 */
export class Fanout {
  /** By name, the servers that have been sent their `firstItems`. */
  readonly readers = new Map<string, Reader>();
  private committed: Committed[] = [];
  private cancel: Cancel | undefined;
  /** The first items of a new reader have claims that no flush has shown yet. */
  private hasNewReader = false;

  constructor(private readonly clock: Clock) {}

  add(server: string, reader: Reader): void {
    this.readers.set(server, reader);
    this.hasNewReader = true;
  }

  publish({ outgoing, changes, events, heads, privateTo }: Transaction): void {
    for (const { to, item } of outgoing) this.readers.get(to)?.push(item);
    if (changes.length === 0) return;
    this.committed.push({ changes, events, heads, privateTo });
    const delayMs = Math.min(1_000, Math.max(10, 2 * this.readers.size));
    this.cancel ??= this.clock.after(delayMs, () => this.flush());
  }

  flush(): void {
    this.stop();
    const committed = this.committed.splice(0);
    const unseen = begunIn(this.hasNewReader ? [] : committed);
    this.hasNewReader = false;
    for (const [privateTo, items] of coalesce(committed, unseen)) {
      const others = [...this.readers].filter(([server]) => server !== privateTo);
      const readers = others.filter(([server]) => !isJob(server));
      for (const item of items.filter(
        (one) => one.type === "change" && one.change.table === "key",
      )) {
        for (const [server, reader] of others) if (isJob(server)) reader.push(item);
      }
      for (let start = 0; start < items.length && readers.length > 0; start += CHANGES_PER_PIECE) {
        // Made once for all readers: with many servers, this is most of the relay's work otherwise.
        const json = JSON.stringify(items.slice(start, start + CHANGES_PER_PIECE)).slice(1, -1);
        for (const [, reader] of readers) reader.push(json);
      }
    }
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
  }
}

/** What a server is sent when it connects: the state as of this call, and its mail. */
export function firstItems(
  state: SharedState,
  heads: BoardHead[],
  welcome: Welcome,
): Iterator<Item> {
  const changes = heads.map(headChange);
  for (const [id, value] of state.claims.holdings) {
    if (!value.lapsed) changes.push({ table: "holding", id, value });
  }
  for (const [id, value] of state.claims.waiters) changes.push({ table: "waiter", id, value });
  for (const [id, value] of state.peers) changes.push({ table: "peer", id, value });
  for (const [id, value] of state.keys) changes.push({ table: "key", id, value });
  for (const [id, value] of state.table("report")) changes.push({ table: "report", id, value });
  const mail = [...state.mailboxes.get(welcome.server)].map((entry) => state.itemOf(entry));
  return (function* (): Generator<Item> {
    yield welcome;
    for (const change of changes)
      if (isShownTo(welcome.server, change)) yield { type: "change", change };
    yield* mail;
    yield { type: "synced" };
  })();
}

/** A job gets the keys to seal its messages for, and its own claims, to reconcile. */
function isShownTo(server: string, change: PublicChange): boolean {
  if (!isJob(server) || change.table === "key") return true;
  return isClaimChange(change) && serverOf(change.value?.owner ?? "") === server;
}

function begunIn(committed: Committed[]): Set<unknown> {
  const begun = new Set();
  for (const { events } of committed) {
    for (const event of events) if (BEGINNINGS.includes(event.type)) begun.add(subjectOf(event));
  }
  return begun;
}

/**
 * The last change to each record, grouped by the server that need not be told, or null. One of the
 * `unseen` claims that has ended again is left out.
 */
function coalesce(committed: Committed[], unseen: Set<unknown>): Map<string | null, Item[]> {
  const latest = new Map<string, Latest>();
  for (const { changes, heads, privateTo } of committed) {
    for (const head of heads) {
      latest.set(`head ${head.project}`, { change: headChange(head), privateTo: null });
    }
    for (const change of changes.map(asPublic)) {
      if (!change) continue;
      const id = `${change.table} ${change.id}`;
      const earlier = latest.get(id);
      const concernsOthers = earlier && earlier.privateTo !== privateTo;
      const isUnseen = earlier ? earlier.isUnseen : unseen.has(change.value);
      if (isUnseen && !change.value) latest.delete(id);
      else latest.set(id, { change, privateTo: concernsOthers ? null : privateTo, isUnseen });
    }
  }
  const ends = endsIn(committed.flatMap(({ events }) => events));
  const groups = new Map<string | null, Item[]>();
  for (const [id, { change: bare, privateTo }] of latest) {
    const ended = ends.get(id);
    const change = ended.size > 0 ? { ...bare, ends: [...ended] } : bare;
    const group = groups.get(privateTo) ?? [];
    group.push({ type: "change", change });
    groups.set(privateTo, group);
  }
  return groups;
}

/** By the record that they ended. Most ends are releases, which go without saying. */
function endsIn(events: ClaimEvent[]): Multimap<string, ClaimEnd> {
  const ends = new Multimap<string, ClaimEnd>();
  const endWait = (ticket: number, cause: string): void =>
    ends.add(`waiter ${ticket}`, { number: ticket, cause });
  for (const event of events) {
    if (event.type === "granted") endWait(event.holding.ticket, "granted");
    if (!("cause" in event) || event.cause === "released") continue;
    if (event.type === "dequeued") endWait(event.waiter.ticket, event.cause);
    else {
      const { holding, cause, forced } = event;
      ends.add(`holding ${holding.key}`, { number: holding.token, cause, forced });
    }
  }
  return ends;
}

function headChange(value: BoardHead): PublicChange {
  return { table: "head", id: value.project, value };
}

function asPublic(change: Change): PublicChange | undefined {
  if (change.table === "holding") return change.value?.lapsed ? { ...change, value: null } : change;
  const { table } = change;
  const isPublic = table === "waiter" || table === "peer" || table === "key" || table === "report";
  return isPublic ? change : undefined;
}
