import { messageOf } from "../../packages/base/core/index.ts";
import {
  Alarm,
  type Clock,
  type Deferred,
  deferred,
  ignore,
} from "../../packages/base/system/index.ts";
import { type Batch, type BatchHeader, decodeBatch, encodeBatch } from "./format.ts";
import type { JournalStore } from "./store.ts";

const RETRY_MS = 20;
/** A write to a leader that has just gone gets no answer, so it is sent again without waiting for one. */
const RESEND_MS = 200;
/** A large batch gets longer, so that copies of it do not pile up on a slow link. */
const SLOW_BYTES_PER_MS = 256;
const READ_AHEAD = 32;

/**
 * Batch n goes to slot n mod R, by compare-and-swap on the revision of batch n − R. Revisions never
 * repeat, so each n has one winner however many relays try, and nothing is ever deleted.
 */
export class Ring {
  /** For each slot, the latest batch that has been read or written there. */
  private readonly known = new Map<number, { batch: number; revision: number }>();
  private appending: Deferred<void> | undefined;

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
  append(header: BatchHeader, payload: Uint8Array): Promise<void> {
    const { clock, store } = this;
    const n = header.batch;
    const bytes = encodeBatch(header, payload);
    const giveUpAt = clock.steady() + store.patienceMs;
    if (n % READ_AHEAD === 0) this.readAhead(n + READ_AHEAD);
    const won = deferred();
    this.appending = won;
    let trouble = "NATS does not answer";
    let failures = 0;
    const failed = (why: string): void => {
      trouble = why;
      alarm.within(RETRY_MS * Math.min(failures++, 5));
    };
    // Tries may overlap, as at most one can land. The first to learn the outcome settles it.
    const send = (): void => {
      if (clock.steady() >= giveUpAt) {
        return won.reject(new Error(`batch ${n} could not be written: ${trouble}`));
      }
      alarm.within(RESEND_MS + bytes.length / SLOW_BYTES_PER_MS);
      this.write(header, bytes).then(
        (why) => (why === null ? won.resolve() : failed(why)),
        won.reject,
      );
    };
    const alarm = new Alarm(clock, send);
    send();
    return won.promise.finally(() => alarm.stop());
  }

  /** Gives up the batch that is being appended. */
  abandon(): void {
    this.appending?.reject(new Error("the term is over"));
  }

  /** Says what went wrong, unless the batch is in its slot. Throws if another is. */
  private async write({ batch: n, id }: BatchHeader, bytes: Uint8Array): Promise<string | null> {
    const revision = this.revisionToReplace(n);
    let trouble = "its slot does not hold the batch that it should";
    try {
      if (revision !== undefined) {
        this.remember(n, await this.store.write(n % this.store.slots, bytes, revision));
        return null;
      }
    } catch (error) {
      trouble = messageOf(error);
    }
    // Neither a conflict nor a timeout proves that the write failed, so the slot is read.
    const found = await this.read(n).catch(() => null);
    if (found?.id === id && found.batch === n) return null;
    if (found && found.batch >= n) throw new Error(`another relay won batch ${n}`);
    return trouble;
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
