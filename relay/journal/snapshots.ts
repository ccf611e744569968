import { type Clock, takeTurns } from "../../packages/base/system/index.ts";
import type { Delta } from "../state/index.ts";
import { encodeSnapshot } from "./format.ts";
import type { JournalStore, StoredSnapshot } from "./store.ts";

/** Below this, replaying the ring is quick enough that a snapshot is not worth its writes. */
const MIN_TAIL_BYTES = 8 * 1024 * 1024;

/** Decides when to take a snapshot, and keeps the ring from overwriting what none covers. */
export class Snapshots {
  /** The size of the batches after the last snapshot. */
  tailBytes = 0;
  private savedBatch: number;
  private takenBatch: number;
  private savedBytes: number;
  private saving: Promise<void> = Promise.resolve();

  constructor(
    private readonly store: JournalStore,
    private readonly clock: Clock,
    newest: StoredSnapshot | null,
  ) {
    this.savedBatch = newest?.batch ?? 0;
    this.takenBatch = this.savedBatch;
    this.savedBytes = newest?.bytes.length ?? 0;
  }

  /** Whether the state at `batch`, which is about to be written, should be saved. */
  isDue(batch: number): boolean {
    if (batch - this.takenBatch >= this.store.slots / 2) return true;
    const isIdle = this.savedBatch === this.takenBatch;
    return isIdle && this.tailBytes > Math.max(MIN_TAIL_BYTES, this.savedBytes);
  }

  /** `whole` must be the state at `batch`, and that batch must be acknowledged. */
  save(batch: number, whole: Delta): Promise<void> {
    this.takenBatch = batch;
    this.tailBytes = 0;
    this.saving = this.saving.then(async () => {
      await this.store.saveSnapshot(batch, this.chunks(batch, whole));
      this.savedBatch = batch;
    });
    return this.saving;
  }

  hasRoomFor(batch: number): boolean {
    return batch - this.savedBatch <= this.store.slots;
  }

  async makeRoomFor(batch: number): Promise<void> {
    await this.saving;
    if (!this.hasRoomFor(batch)) throw new Error(`the ring has no room for batch ${batch}`);
  }

  private async *chunks(batch: number, whole: Delta): AsyncGenerator<Uint8Array> {
    this.savedBytes = 0;
    for (const chunk of encodeSnapshot(batch, whole)) {
      this.savedBytes += chunk.length;
      yield chunk;
      await takeTurns(this.clock);
    }
  }
}
