import { assert, Multimap, serverOf } from "../../packages/base/core/index.ts";
import type { CrossedMessage, Item } from "../../packages/base/protocol/index.ts";
import type { BoardUpdate } from "./board-records.ts";
import { ClaimHistory } from "./claim-history.ts";
import { ClaimsWithQuotas, tally } from "./quota.ts";
import {
  type Change,
  type Delta,
  destinationOf,
  keeperOf,
  type MailEntry,
  pairOf,
  type RecordOf,
  type ReturnedEntry,
  TABLE_NAMES,
  type TableName,
} from "./records.ts";
import { SharedBoard } from "./shared-board.ts";

type Table<Name extends TableName> = ReadonlyMap<string, RecordOf<Name>>;

/** Everything that the relay knows, in memory. The journal is what makes it last. */
export class SharedState {
  readonly claims = new ClaimsWithQuotas();
  readonly history = new ClaimHistory();
  private readonly tables = new Map<string, Map<string, unknown>>(
    TABLE_NAMES.map((name) => [name, new Map()]),
  );
  readonly peers: Table<"peer"> = this.table("peer");
  readonly servers: Table<"server"> = this.table("server");
  readonly jobs: Table<"job"> = this.table("job");
  readonly keys: Table<"key"> = this.table("key");
  readonly messages: Table<"message"> = this.table("message");
  readonly mail: Table<"mail"> = this.table("mail");
  /** Each server's mail, oldest first. */
  readonly mailboxes = new Multimap<string, MailEntry>();
  readonly mailByMessage = new Multimap<string, MailEntry>();
  /** The mail that is back with its sender, by `pairOf`. */
  readonly returned = new Multimap<string, ReturnedEntry>();
  /** How many messages from other servers each server has yet to store. */
  readonly undelivered = new Map<string, number>();
  readonly receiptsWaiting = new Map<string, number>();
  /** The ids of the open asks, oldest first, by `keeperOf`. */
  readonly asksByKeeper = new Multimap<string, string>();
  /** How many messages are in the clear, as format 1 left them. */
  unsealed = 0;
  readonly projects: Table<"project"> = this.table("project");
  readonly boards = new Map<string, SharedBoard>();
  /** The ids of each server's kept answers, oldest first, and the room that they take. */
  readonly answersByServer = new Multimap<string, string>();
  readonly answerChars = new Map<string, number>();
  lastNumber = 0;
  lastMailId = 0;
  /** The time of the last delta replayed, or 0 in a new store. */
  replayedAt = 0;

  /** Its records by id, oldest first. */
  table<Name extends TableName>(name: Name): Table<Name> {
    // Only `apply` writes to it, and a change has the record that its table demands.
    return this.tables.get(name) as Table<Name>;
  }

  server(name: string): RecordOf<"server"> {
    return this.servers.get(name) ?? { home: null, revokedAt: 0 };
  }

  board(id: string): SharedBoard {
    const board = this.boards.get(id);
    assert(board, "a board stays for as long as a project or an upload refers to it");
    return board;
  }

  /** The boards of the projects that servers can see. */
  sharedBoards(): SharedBoard[] {
    return [...this.projects.values()].map(({ board }) => this.board(board));
  }

  /** Undefined for a name that no home has. Format 1 had no secret but the home's id. */
  secretsOf(name: string): string[] | undefined {
    const { home, secrets } = this.server(name);
    return secrets ?? (home === null ? undefined : [home]);
  }

  takenNames(): string[] {
    return [...this.servers.keys()].filter((name) => this.secretsOf(name) !== undefined);
  }

  get grace(): RecordOf<"grace"> | undefined {
    return this.table("grace").get("");
  }

  undeliveredInAll(): number {
    return [...this.undelivered.values()].reduce((sum, count) => sum + count, 0);
  }

  message(id: string): CrossedMessage {
    const message = this.messages.get(id);
    assert(message !== undefined, "a message stays for as long as any mail refers to it");
    return message;
  }

  /** The mail for `server` that is back with its senders. That of each sender is oldest first. */
  returnedFor(server: string): ReturnedEntry[] {
    return [...this.returned.keys()]
      .flatMap((pair) => [...this.returned.get(pair)])
      .filter(({ item }) => item.server === server);
  }

  /** Mail as its server receives it. Only a message's sender learns of all its recipients. */
  itemOf({ id, to, item }: MailEntry): Item {
    if (!("messageId" in item)) return { type: "mail", id, mail: item };
    const whole = this.message(item.messageId);
    if (item.type === "returned") {
      const { type, server, key } = item;
      return { type: "mail", id, mail: { type, id, message: whole, server, key } };
    }
    const isShown = (server: string): boolean => serverOf(whole.from) === to || server === to;
    const copies = whole.copies.filter((copy) => isShown(serverOf(copy.to)));
    const envelope = whole.envelope && {
      ...whole.envelope,
      seals: whole.envelope.seals.filter(({ server }) => isShown(server)),
    };
    return { type: "mail", id, mail: { type: "message", message: { ...whole, copies, envelope } } };
  }

  apply(change: Change): void {
    if (change.table === "holding" || change.table === "waiter" || change.table === "wanted") {
      return this.claims.apply(change);
    }
    if (change.table === "history") return this.history.apply(change.value);
    if (change.table === "board") return this.updateBoard(change.id, change.value);
    const { table, id, value } = change;
    if (table === "answer") {
      this.indexAnswer(id, this.table("answer").get(id), "delete");
      this.indexAnswer(id, value, "add");
    }
    if (table === "ask") {
      const ask = value ?? this.table("ask").get(id);
      if (ask) this.asksByKeeper[value ? "add" : "delete"](keeperOf(ask), id);
    }
    if (table === "peer") this.claims.recount(this.peers.get(id), value);
    if (table === "message") this.unsealed += inClear(value) - inClear(this.messages.get(id));
    if (table === "mail") {
      this.indexMail(this.mail.get(id), "delete");
      this.indexMail(value, "add");
    }
    if (value === null) this.tables.get(table)?.delete(id);
    else this.tables.get(table)?.set(id, value);
  }

  replay({ at, shiftMs, counters, changes }: Delta): void {
    if (shiftMs !== 0) this.shift(shiftMs);
    for (const change of changes) this.apply(change);
    this.claims.lastToken = counters.token;
    this.lastNumber = counters.number;
    this.lastMailId = counters.mail;
    this.replayedAt = at;
  }

  /**
   * Moves every deadline. A relay that takes over cannot know how long there was no relay, nor how
   * its clock compares, so each claim keeps the time that it had left at the last batch.
   */
  shift(ms: number): void {
    const { grace } = this;
    this.claims.shift(ms);
    for (const answer of this.table("answer").values()) answer.at += ms;
    if (grace) this.apply({ table: "grace", id: "", value: { ...grace, until: grace.until + ms } });
  }

  counters(): Delta["counters"] {
    return { token: this.claims.lastToken, number: this.lastNumber, mail: this.lastMailId };
  }

  /** The delta that builds this state from nothing. */
  whole(at: number): Delta {
    const { holdings, waiters, wanted } = this.claims;
    const claimTables = Object.entries({ holding: holdings, waiter: waiters, wanted });
    const changes: Change[] = [];
    for (const [table, records] of [...claimTables, ...this.tables]) {
      for (const [id, value] of records) changes.push({ table, id, value } as Change);
    }
    for (const [id, board] of this.boards) {
      for (const value of board.whole()) changes.push({ table: "board", id, value });
    }
    for (const value of this.history.whole()) changes.push({ table: "history", id: "", value });
    return { at, shiftMs: 0, counters: this.counters(), changes };
  }

  private updateBoard(id: string, update: BoardUpdate | null): void {
    if (update === null) this.boards.delete(id);
    else if (update.type === "begun") this.boards.set(id, new SharedBoard(id, update));
    else this.board(id).apply(update);
  }

  private indexAnswer(
    id: string,
    answer: RecordOf<"answer"> | null | undefined,
    edit: "add" | "delete",
  ): void {
    if (!answer) return;
    this.answersByServer[edit](answer.server, id);
    const chars = id.length + answer.reply.length;
    tally(this.answerChars, answer.server, edit === "add" ? chars : -chars);
  }

  private indexMail(entry: MailEntry | null | undefined, edit: "add" | "delete"): void {
    if (!entry) return;
    const { to, item } = entry;
    const sign = edit === "add" ? 1 : -1;
    this.mailboxes[edit](to, entry);
    if (item.type === "receipts") tally(this.receiptsWaiting, to, sign * item.receipts.length);
    if (isReturned(entry)) this.returned[edit](pairOf(to, entry.item.server), entry);
    if (!("messageId" in item)) return;
    this.mailByMessage[edit](item.messageId, entry);
    const server = destinationOf(entry);
    const copies = this.messages.get(item.messageId)?.copies ?? [];
    const count = copies.filter((copy) => serverOf(copy.to) === server).length;
    tally(this.undelivered, server, sign * count);
  }
}

function inClear(message: CrossedMessage | null | undefined): 0 | 1 {
  return message && !message.envelope ? 1 : 0;
}

function isReturned(entry: MailEntry): entry is ReturnedEntry {
  return entry.item.type === "returned";
}
