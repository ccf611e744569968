import { isClosed, type Task } from "../../packages/base/core/board/index.ts";
import { BusError, countBefore, MINUTE, messageOf } from "../../packages/base/core/index.ts";
import type { LogEntry } from "../../packages/base/protocol/index.ts";
import type { Clock, Log } from "../../packages/base/system/index.ts";
import { decodeSegment, encodeSegment, type SegmentStore } from "../journal/index.ts";
import type { Segment, SharedBoard, SharedState, Transaction } from "../state/index.ts";
import { evictable } from "./eviction.ts";
import { requireRoom, SHARED_BOARD_LIMITS } from "./limits.ts";

const SEGMENTS_AT_ONCE = 16;
const RETRY_MS = 5_000;
/** Long enough for the verb that needs a recalled task to come again. */
const RECALLED_MS = MINUTE;
const PAGE_CHARS = 256 * 1024;

export interface ArchiveOptions {
  clock: Clock;
  log: Log;
  state: SharedState;
  store: SegmentStore;
  segmentChars: number;
  /** Changes the state, and resolves once that is committed. Rejects once the term is over. */
  run(work: (txn: Transaction) => void): Promise<void>;
}

/**
 * Moves the older part of each log to the store, and the closed tasks with it out of memory. A
 * segment has a fresh name, and counts only once the journal names it. So a relay that has been
 * replaced can leave litter, and harm nothing.
 */
export class Archive {
  /** When each task was recalled, for those that have not been looked at since. */
  private readonly recalled = new Map<SharedBoard, Map<number, number>>();
  private mayHaveLitter = false;
  private isWorking = false;
  private isStopped = false;
  private pausedUntil = 0;

  constructor(private readonly options: ArchiveOptions) {}

  /** Call it after each commit, and now and then. */
  wake(): void {
    const { clock, log, state } = this.options;
    if (this.isWorking || this.isStopped || clock.steady() < this.pausedUntil) return;
    const due = [...state.boards.values()].filter((board) => this.isDue(board));
    if (due.length === 0 && !this.mayHaveLitter) return;
    this.isWorking = true;
    this.work(due)
      .catch((error: unknown) => {
        this.mayHaveLitter = true;
        if (this.isStopped) return;
        this.pausedUntil = clock.steady() + RETRY_MS;
        log.warn({ why: messageOf(error) }, "cannot write the history of boards");
      })
      .finally(() => {
        this.isWorking = false;
        this.wake();
      });
  }

  /** The store may have segments that no board names. */
  sweepSoon(): void {
    this.mayHaveLitter = true;
  }

  stop(): void {
    this.isStopped = true;
  }

  /** Some of the entries that follow `after`, as the log is at this call. */
  async read(board: SharedBoard, after: number): Promise<LogEntry[]> {
    const { segments, tail, archivedThrough, header } = board;
    const segment = segments[countBefore(segments, ({ last }) => last <= after)];
    if (!segment) return takeChars(tail.slice(after - archivedThrough), PAGE_CHARS);
    const cannot = `the relay cannot read the history of ${header.project} from its store`;
    const bytes = await this.options.store.read(segment.name).catch((error: unknown) => {
      throw new BusError("unavailable", `${cannot} (${messageOf(error)})`);
    });
    const entries = bytes && decodeSegment(bytes);
    if (!entries)
      throw new BusError("unavailable", `${cannot}: ${segment.name} is missing or damaged`);
    return entries.filter(({ seq }) => seq > after);
  }

  /** `tasks` are from a copy that has reached the last eviction. */
  recall(txn: Transaction, board: SharedBoard, tasks: Task[]): void {
    const { id, memory, project } = board;
    const absent = tasks.filter(({ number }) => !memory.tasks.has(number));
    const wrong = absent.find(
      (task) =>
        !isClosed(task) || task.startAt !== undefined || task.number > project.record.lastNumber,
    );
    if (wrong) throw new BusError("invalid", `task ${wrong.number} is not one that left memory`);
    // A full board is emptied by verbs, which may need a recall.
    requireRoom(txn.state, SHARED_BOARD_LIMITS.chars / 8);
    txn.write({ table: "board", id, value: { type: "loaded", tasks: absent } });
    const times = this.recalled.get(board) ?? new Map<number, number>();
    for (const { number } of tasks) times.set(number, txn.now);
    this.recalled.set(board, times);
  }

  /** Evicts the recalled tasks that no verb has changed. */
  evictRecalled(txn: Transaction): void {
    for (const [board, times] of this.recalled) {
      const count = times.size;
      for (const [number, at] of times) if (at <= txn.now - RECALLED_MS) times.delete(number);
      if (times.size < count && txn.state.boards.has(board.id)) this.evict(txn, board);
      if (times.size === 0) this.recalled.delete(board);
    }
  }

  /** With many boards each keeps a shorter tail, so that together they stay well within the limit. */
  private get segmentChars(): number {
    const { segmentChars, state } = this.options;
    return Math.min(segmentChars, SHARED_BOARD_LIMITS.tailChars / 4 / state.boards.size);
  }

  /** About a segment's worth stays, since that is what most servers ask for. */
  private isDue({ tailChars }: SharedBoard): boolean {
    return tailChars >= 2 * this.segmentChars;
  }

  private async work(due: SharedBoard[]): Promise<void> {
    if (this.mayHaveLitter) await this.sweep();
    for (const board of due) await this.archive(board);
  }

  private async archive(board: SharedBoard): Promise<void> {
    const { clock, store, run } = this.options;
    const rest = [...board.tail];
    const writes: Promise<Segment>[] = [];
    for (let chars = board.tailChars; chars >= 2 * this.segmentChars; ) {
      const entries = takeChars(rest, this.segmentChars);
      for (const taken of rest.splice(0, entries.length)) chars -= taken.chars;
      const [name, first] = [clock.randomId(), entries[0]?.seq ?? 0];
      const segment = { name, first, last: first + entries.length - 1 };
      writes.push(store.write(name, encodeSegment(entries)).then(() => segment));
      if (writes.length === SEGMENTS_AT_ONCE) break;
    }
    const segments = await Promise.all(writes);
    await run((txn) => {
      if (!txn.state.boards.has(board.id)) return this.sweepSoon();
      for (const segment of segments) {
        txn.write({ table: "board", id: board.id, value: { type: "archived", segment } });
      }
      this.evict(txn, board);
    });
  }

  private evict(txn: Transaction, board: SharedBoard): void {
    const spared = this.recalled.get(board);
    const tasks = evictable(board).filter((number) => !spared?.has(number));
    if (tasks.length > 0)
      txn.write({ table: "board", id: board.id, value: { type: "evicted", tasks } });
  }

  /**
   * The commit after the list proves that no successor had begun when the list was made. So a name
   * in it that the journal lacks is one that no relay can record any more.
   */
  private async sweep(): Promise<void> {
    const { store, run } = this.options;
    this.mayHaveLitter = false;
    const litter = new Set(await store.list());
    if (litter.size === 0) return;
    await run(({ state }) => {
      for (const { segments } of state.boards.values()) {
        for (const { name } of segments) litter.delete(name);
      }
    });
    for (const name of litter) await store.remove(name);
  }
}

/** The first entries, up to the one that reaches `most` characters. */
function takeChars(tail: SharedBoard["tail"], most: number): LogEntry[] {
  const entries: LogEntry[] = [];
  let taken = 0;
  for (const { entry, chars } of tail) {
    if (taken >= most) break;
    entries.push(entry);
    taken += chars;
  }
  return entries;
}
