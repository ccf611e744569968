import type { KV } from "@nats-io/kv";
import type { Slot, Snapshot, Store } from "../journal/store.ts";
import type { SnapshotStore } from "./snapshots.ts";
import type { Writer } from "./writer.ts";

/** The journal in a KV bucket, and its snapshots in an object store. */
export class NatsStore implements Store {
  readonly id: string;
  readonly slots: number;
  readonly awaited: string[];

  constructor(
    identity: Pick<Store, "id" | "slots" | "awaited">,
    private readonly journal: KV,
    private readonly writer: Writer,
    private readonly snapshots: SnapshotStore,
  ) {
    this.id = identity.id;
    this.slots = identity.slots;
    this.awaited = identity.awaited;
  }

  async read(slot: number): Promise<Slot | null> {
    const entry = await this.journal.get(String(slot));
    return entry && { bytes: entry.value, revision: entry.revision };
  }

  write(slot: number, bytes: Uint8Array, revision: number): Promise<number> {
    return this.writer.swap(String(slot), bytes, revision);
  }

  newestSnapshot(): Promise<Snapshot | null> {
    return this.snapshots.newest();
  }

  saveSnapshot(batch: number, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    return this.snapshots.save(batch, chunks);
  }
}
