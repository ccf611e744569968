import type { Attribution, StreamName } from "../../packages/base/protocol/envelope.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import { Sleepers } from "../../packages/base/system/sleepers.ts";
import type { Foundation } from "../base/foundation.ts";
import { BLOCK_ENTRIES, BlockIndex } from "./block-index.ts";
import { Chunks, type Retention } from "./chunks.ts";
import { fieldsOf, type Line, type OwnType, textOf } from "./line.ts";

const HEARSAY_WITHIN_MS = 1_000;

/** A numbered, bounded log. An entry is written in the transaction that is open when it is added. */
export class Stream {
  readonly chunks: Chunks;
  readonly index: BlockIndex;
  private isClosed = false;
  private readonly readers: Sleepers;
  private readonly saver: Alarm;

  constructor(
    private readonly base: Foundation,
    readonly name: StreamName,
    private readonly retention: () => Retention,
    /** The oldest id that must be kept, whatever the retention. */
    private readonly neededFrom: () => number = (): number => Number.POSITIVE_INFINITY,
  ) {
    this.chunks = new Chunks(base.store, name);
    this.index = new BlockIndex(base.store, name);
    this.readers = new Sleepers(base.clock);
    this.saver = new Alarm(base.clock, () => base.store.beforeCommit(this.save));
    const { head } = this.chunks;
    for (const line of this.chunks.read(head - (head % BLOCK_ENTRIES) + 1, head)) {
      const [, type, ref] = fieldsOf(line);
      this.index.add(line.id, type, ref);
    }
  }

  /** Adds one of the bus's own events. `ref` is a resource's key. Every reader sees `payload`. */
  record(type: OwnType, ref: string | null, payload: object): void {
    this.base.store.beforeCommit(this.save);
    this.add([type, ref, payload]);
  }

  /** Adds news of another server. Like the copy that it describes, it is not worth a sync of its own. */
  recordHearsay(type: OwnType, ref: string | null, payload: object): void {
    this.saver.within(HEARSAY_WITHIN_MS);
    this.add([type, ref, payload]);
  }

  publish(type: string, ref: string | null, payload: unknown, origin: Attribution): Line {
    this.base.store.beforeCommit(this.save);
    return this.add([type, ref, payload, origin]);
  }

  /** Whether retention has no room for another entry beside those that must be kept. */
  isFull(): boolean {
    const keep = this.retention();
    // Most streams are far from full, and are spared asking their groups.
    return this.chunks.isFullFrom(1, keep) && this.chunks.isFullFrom(this.neededFrom(), keep);
  }

  /** Resolves to true when it is worth reading again, and to false when `signal` or a stop ends that. */
  async changed(ms: number, signal: AbortSignal): Promise<boolean> {
    const wanted = (): boolean => !signal.aborted && !this.isClosed;
    if (wanted()) await this.readers.sleep(this.name, ms, signal);
    return wanted();
  }

  wakeReaders(): void {
    this.readers.wake(this.name);
  }

  close(): void {
    this.isClosed = true;
    this.saver.stop();
    this.wakeReaders();
  }

  private add(
    fields: [type: string, ref: string | null, payload: unknown, from?: Attribution],
  ): Line {
    const text = textOf(this.base.clock.wall(), fields);
    const id = this.chunks.add(text);
    // A block is never indexed ahead of its lines.
    if (id % BLOCK_ENTRIES === 0) this.chunks.write();
    this.index.add(id, fields[0], fields[1]);
    this.wakeReaders();
    return { id, text };
  }

  private readonly save = (): void => {
    this.chunks.write();
    if (!this.chunks.trim(this.retention(), this.neededFrom)) return;
    this.index.dropBefore(this.chunks.dropped + 1);
    // More may be due, as after the limit was lowered.
    this.saver.within(10);
  };
}
