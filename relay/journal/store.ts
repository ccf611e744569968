export interface Slot {
  bytes: Uint8Array;
  revision: number;
}

export interface Snapshot {
  batch: number;
  bytes: Uint8Array;
}

/** Where the journal lives. Any call may fail, and a failed write may still have landed. */
export interface Store {
  readonly id: string;
  /** How many slots the ring has. */
  readonly slots: number;
  /** The servers that used the store which this one replaces. */
  readonly awaited: string[];
  /** May be behind. Only a successful write proves that a reader was up to date. */
  read(slot: number): Promise<Slot | null>;
  /** One at a time, and only if the slot is at `revision` (0: empty). Returns the new revision. */
  write(slot: number, bytes: Uint8Array, revision: number): Promise<number>;
  newestSnapshot(): Promise<Snapshot | null>;
  /** Stores a snapshot whole or not at all, and may drop older ones. */
  saveSnapshot(batch: number, chunks: AsyncIterable<Uint8Array>): Promise<void>;
}

/** What is stored cannot be read, and trying again will not help. The relay stops. */
export class UnreadableStore extends Error {
  override readonly name = "UnreadableStore";
}
