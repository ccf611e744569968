export interface Slot {
  bytes: Uint8Array;
  revision: number;
}

export interface StoredSnapshot {
  batch: number;
  bytes: Uint8Array;
}

/** The older parts of logs. A name is written once, and never used again. */
export interface SegmentStore {
  write(name: string, bytes: Uint8Array): Promise<void>;
  /** Null unless it is there whole. */
  read(name: string): Promise<Uint8Array | null>;
  /** With those whose write was left unfinished. */
  list(): Promise<string[]>;
  remove(name: string): Promise<void>;
}

/** Where the journal lives. Any call may fail, and a failed write may still have landed. */
export interface JournalStore {
  readonly id: string;
  /** For how long it may take no writes, and still come back by itself. A term outlasts that. */
  readonly patienceMs: number;
  /** How many slots the ring has. */
  readonly slots: number;
  /** The servers that used the store which this one replaces. */
  readonly awaited: string[];
  /** The ring began empty after this batch, which its first snapshot covers. */
  readonly base: number;
  /** How many messages its files may have in the clear. */
  readonly unsealed: number;
  /** Those of boards' logs, and those of the history of claims. Neither can take the other's room. */
  readonly segments: SegmentStore;
  readonly history: SegmentStore;
  /** May be behind. Only a successful write proves that a reader was up to date. */
  read(slot: number): Promise<Slot | null>;
  /** Only if the slot is at `revision` (0: empty). Returns the new revision. */
  write(slot: number, bytes: Uint8Array, revision: number): Promise<number>;
  newestSnapshot(): Promise<StoredSnapshot | null>;
  /** Stores a snapshot whole or not at all, and may drop older ones. */
  saveSnapshot(batch: number, chunks: AsyncIterable<Uint8Array>): Promise<void>;
  /** Moves this store to new files, which begin with `snapshot`, and deletes these. Repeatable. */
  rewrite(snapshot: StoredSnapshot, unsealed: number): Promise<JournalStore>;
}

/** An unbroken connection to what the relays share: NATS, or a simulation of it. */
export interface Backend {
  /** The current store. If there is none it is created, to wait for the `known` servers. */
  openStore(known: string[]): Promise<JournalStore>;
  /** Asks whether a relay is active. Only liveness rests on the answer, never safety. */
  probe(): Promise<"active" | "nobody" | "silent">;
  /** Answers probes, and operators' requests, until the connection closes. */
  announce(answerAdmin: (request: string) => Promise<string>): void;
  askActive(request: string): Promise<string>;
  /** Resolves, with the reason, when the connection is lost or closed. */
  readonly closed: Promise<string>;
  close(): Promise<void>;
}

/** What is stored cannot be read, and trying again will not help. The relay stops. */
export class UnreadableStore extends Error {
  override readonly name = "UnreadableStore";
}
