import { isClosed, type Task } from "../../packages/base/core/board/index.ts";
import { BusError, countBefore, MINUTE, messageOf } from "../../packages/base/core/index.ts";
import type { LogEntry } from "../../packages/base/protocol/index.ts";
import { type ArchiveOptions, Archiver, decodeSegment, encodeSegment } from "../journal/index.ts";
import type { Segment, SharedBoard, Transaction } from "../state/index.ts";
import { evictable } from "./eviction.ts";
import { requireRoom, SHARED_BOARD_LIMITS } from "./limits.ts";

const SEGMENTS_AT_ONCE = 16;
/** Long enough for the verb that needs a recalled task to come again. */
const RECALLED_MS = MINUTE;
const PAGE_CHARS = 256 * 1024;

/** Moves the older part of each board's log to the store, and the closed tasks with it out of memory. */
export class Archive extends Archiver {
  /** When each task was recalled, for those that have not been looked at since. */
  private readonly recalled = new Map<SharedBoard, Map<number, number>>();

  constructor(options: ArchiveOptions) {
    super(options, "boards");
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
    const entries = bytes && decodeSegment<LogEntry>(bytes);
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

  private dueBoards(): SharedBoard[] {
    return [...this.options.state.boards.values()].filter((board) => this.isDue(board));
  }

  protected segments(): Segment[] {
    return [...this.options.state.boards.values()].flatMap(({ segments }) => segments);
  }

  protected hasWork(): boolean {
    return this.dueBoards().length > 0;
  }

  protected async work(): Promise<void> {
    for (const board of this.dueBoards()) await this.archive(board);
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
