import { messageOf } from "../../packages/base/core/index.ts";
import { type Clock, ignore, pause } from "../../packages/base/system/index.ts";
import { type Batch, type BatchHeader, decodeBatch, encodeBatch } from "./format.ts";
import type { JournalStore } from "./store.ts";

const RETRY_MS = 20;
/** Shorter than a server's patience, so that it hears why its request failed. */
const GIVE_UP_MS = 3_000;
const READ_AHEAD = 32;

/**
 * Batch n goes to slot n mod R, by compare-and-swap on the revision of batch n − R. Revisions never
 * repeat, so each n has one winner however many relays try, and nothing is ever deleted.
 */
export class Ring {
  /** For each slot, the latest batch that has been read or written there. */
  private readonly known = new Map<number, { batch: number; revision: number }>();

  constructor(
    private readonly store: JournalStore,
    private readonly clock: Clock,
  ) {}

  /** Whatever is in the slot of batch `n`, which may be an earlier or a later batch. */
  async read(n: number): Promise<Batch | null> {
    const slot = await this.store.read(n % this.store.slots);
    if (!slot) return null;
    const found = decodeBatch(slot.bytes);
    this.remember(found.batch, slot.revision);
    return found;
  }

  /** Resolves when the batch has won its slot. After a rejection it may or may not have. */
  async append(header: BatchHeader, payload: Uint8Array): Promise<void> {
    const n = header.batch;
    const slot = n % this.store.slots;
    const bytes = encodeBatch(header, payload);
    const giveUpAt = this.clock.steady() + GIVE_UP_MS;
    if (n % READ_AHEAD === 0) this.readAhead(n + READ_AHEAD);
    let trouble = "its slot does not hold the batch that it should";
    for (let attempt = 0; ; attempt++) {
      const revision = this.revisionToReplace(n);
      try {
        if (revision !== undefined) {
          return this.remember(n, await this.store.write(slot, bytes, revision));
        }
      } catch (error) {
        trouble = messageOf(error);
      }
      // Neither a conflict nor a timeout proves that the write failed, so the slot is read.
      const found = await this.read(n).catch(() => null);
      if (found?.id === header.id && found.batch === n) return;
      if (found && found.batch >= n) throw new Error(`another relay won batch ${n}`);
      if (this.clock.steady() >= giveUpAt) {
        throw new Error(`batch ${n} could not be written: ${trouble}`);
      }
      if (attempt > 0) await pause(this.clock, RETRY_MS * Math.min(attempt, 10));
    }
  }

  private remember(n: number, revision: number): void {
    const slot = n % this.store.slots;
    if (n > (this.known.get(slot)?.batch ?? 0)) this.known.set(slot, { batch: n, revision });
  }

  private revisionToReplace(n: number): number | undefined {
    const { slots, base } = this.store;
    const known = this.known.get(n % slots);
    return n <= base + slots ? 0 : known?.batch === n - slots ? known.revision : undefined;
  }

  /**
   * A relay that has just started knows few revisions, and each write of its first lap would wait
   * for a read. So it reads the slots some batches ahead.
   */
  private readAhead(first: number): void {
    const { slots, base } = this.store;
    for (let n = first; n < first + READ_AHEAD; n++) {
      if (n > base + slots && !this.known.has(n % slots)) this.read(n).catch(ignore);
    }
  }
}
