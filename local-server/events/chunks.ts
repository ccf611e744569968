import type { StreamName } from "../../packages/base/protocol/envelope.ts";
import type { Store } from "../store/store.ts";
import { Gaps } from "./gaps.ts";
import type { Line } from "./line.ts";

const CHUNK_CHARS = 16 * 1024;
/** How many chunks one statement reads or deletes, which bounds how long it takes. */
const CHUNKS_AT_ONCE = 32;

interface Edge {
  first_id: number;
  start: number;
}

/** How much of a stream is kept. */
export interface Retention {
  entries: number;
  chars: number;
}

/** The lines of one stream on disk. A commit's lines share a row, so each costs next to nothing. */
export class Chunks {
  /** The highest id that is used: by a line, written or not, or by a gap. */
  head = 0;
  readonly gaps: Gaps;
  private end = 0;
  private oldest: Edge;
  private unwritten: string[] = [];
  private unwrittenChars = 0;
  private writtenSinceTrim = 0;
  private readonly table: string;

  constructor(
    private readonly store: Store,
    stream: StreamName,
  ) {
    this.table = `${stream}_chunks`;
    const sql = `SELECT * FROM ${this.table} ORDER BY first_id DESC LIMIT 1`;
    const last = store.get<Edge & { lines: string }>(sql);
    if (last) {
      this.head = last.first_id + last.lines.split("\n").length - 1;
      this.end = last.start + last.lines.length;
    }
    this.gaps = new Gaps(store, stream);
    this.head = Math.max(this.head, this.gaps.end);
    this.oldest = this.edges(1)[0] ?? { first_id: 1, start: 0 };
  }

  /** The id of the newest line that retention has dropped, or 0. */
  get dropped(): number {
    return this.oldest.first_id - 1;
  }

  add(text: string): number {
    if (this.unwrittenChars >= CHUNK_CHARS) this.write();
    this.unwritten.push(text);
    this.unwrittenChars += text.length;
    return ++this.head;
  }

  /** Gives the next line an id above `id`, which is above `head`. */
  skipPast(id: number): void {
    this.write();
    this.gaps.add(this.head + 1, id);
    this.head = id;
  }

  write(): void {
    if (this.unwritten.length === 0) return;
    const lines = this.unwritten.join("\n");
    const firstId = this.head - this.unwritten.length + 1;
    this.store.run(`INSERT INTO ${this.table} VALUES (?, ?, ?)`, firstId, this.end, lines);
    this.end += lines.length;
    this.unwritten = [];
    this.unwrittenChars = 0;
    this.writtenSinceTrim++;
  }

  /** The lines from `from` to `to` that are still kept, read as they are asked for. */
  *read(from: number, to: number): Generator<Line, void> {
    // What a reader sees must be in the commit that its answer waits for.
    if (to > this.head - this.unwritten.length) this.write();
    const sql = `SELECT first_id, lines FROM ${this.table} WHERE first_id BETWEEN
      (SELECT max(first_id) FROM ${this.table} WHERE first_id <= ?) AND ? LIMIT ${CHUNKS_AT_ONCE}`;
    const last = Math.min(to, this.head);
    const keptFrom = (id: number): number => this.gaps.above(Math.max(id - 1, this.dropped));
    for (let id = keptFrom(from); id <= last; id = keptFrom(id)) {
      const chunks = this.store.all<{ first_id: number; lines: string }>(sql, id, last);
      const before = id;
      for (const { first_id, lines } of chunks) {
        for (const text of lines.split("\n").slice(id - first_id, last - first_id + 1)) {
          yield { id: id++, text };
        }
        id = this.gaps.above(id - 1);
      }
      if (id === before) throw new Error(`entry ${id} is missing from ${this.table}`);
    }
  }

  /** Whether the lines from `id` on are as much as `keep` allows. */
  isFullFrom(id: number, keep: Retention): boolean {
    if (id > this.head) return false;
    const first_id = Math.max(id, this.oldest.first_id);
    if (this.fullness({ ...this.oldest, first_id }, keep) < 1) return false;
    const sql = `SELECT start FROM ${this.table} WHERE first_id <= ? ORDER BY first_id DESC LIMIT 1`;
    const start = this.store.get<{ start: number }>(sql, first_id)?.start ?? 0;
    return this.fullness({ first_id, start }, keep) >= 1;
  }

  /**
   * Drops some of the oldest chunks, if the stream is a hundredth past `keep`: more than were written
   * since the last call, but never so many that the server stalls, and no line from `neededFrom()` on.
   * Returns whether it dropped any.
   */
  trim(keep: Retention, neededFrom: () => number): boolean {
    const most = CHUNKS_AT_ONCE + this.writtenSinceTrim;
    this.writtenSinceTrim = 0;
    if (this.fullness(this.oldest, keep) <= 1.01) return false;
    const needed = neededFrom();
    const edge = this.edges(most + 1).findLast(
      (candidate) => candidate.first_id <= needed && this.fullness(candidate, keep) >= 1,
    );
    if (!edge || edge.first_id === this.oldest.first_id) return false;
    this.store.run(`DELETE FROM ${this.table} WHERE first_id < ?`, edge.first_id);
    this.oldest = edge;
    return true;
  }

  private fullness({ first_id, start }: Edge, keep: Retention): number {
    return Math.max(
      this.gaps.entriesBetween(first_id - 1, this.head) / keep.entries,
      (this.end + this.unwrittenChars - start) / keep.chars,
    );
  }

  private edges(count: number): Edge[] {
    const sql = `SELECT first_id, start FROM ${this.table} ORDER BY first_id LIMIT ?`;
    return this.store.all<Edge>(sql, count);
  }
}
