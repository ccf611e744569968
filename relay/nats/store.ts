import type { KV } from "@nats-io/kv";
import type { ObjectStore } from "@nats-io/obj";
import type { Slot, Snapshot, Store } from "../journal/store.ts";

/** The journal in a KV bucket, and its snapshots in an object store. */
export class NatsStore implements Store {
  readonly id: string;
  readonly slots: number;
  readonly awaited: string[];
  private readonly journal: KV;
  private readonly snapshots: ObjectStore;

  constructor(
    identity: Pick<Store, "id" | "slots" | "awaited">,
    journal: KV,
    snapshots: ObjectStore,
  ) {
    this.id = identity.id;
    this.slots = identity.slots;
    this.awaited = identity.awaited;
    this.journal = journal;
    this.snapshots = snapshots;
  }

  async read(slot: number): Promise<Slot | null> {
    const entry = await this.journal.get(String(slot));
    return entry && { bytes: entry.value, revision: entry.revision };
  }

  write(slot: number, bytes: Uint8Array, revision: number): Promise<number> {
    return this.journal.put(String(slot), bytes, { previousSeq: revision });
  }

  async newestSnapshot(): Promise<Snapshot | null> {
    const [newest] = await this.listSnapshots();
    if (!newest) return null;
    const bytes = await this.snapshots.getBlob(newest.name);
    if (!bytes) throw new Error(`snapshot ${newest.batch} was replaced while it was being read`);
    return { batch: newest.batch, bytes };
  }

  async saveSnapshot(batch: number, chunks: AsyncIterable<Uint8Array>): Promise<void> {
    // Two relays may save one batch, and a snapshot is never overwritten.
    const name = `${batch}-${crypto.randomUUID()}`;
    await this.snapshots.put({ name }, ReadableStream.from(chunks));
    // The one before stays, for a relay that is reading it.
    for (const old of (await this.listSnapshots()).slice(2)) await this.snapshots.delete(old.name);
  }

  /** Newest first. */
  private async listSnapshots(): Promise<{ name: string; batch: number }[]> {
    const objects = await this.snapshots.list();
    return objects
      .filter(({ deleted }) => !deleted)
      .map(({ name }) => ({ name, batch: Number.parseInt(name, 10) }))
      .sort((a, b) => b.batch - a.batch || a.name.localeCompare(b.name));
  }
}
