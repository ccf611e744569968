import type { z } from "zod";
import { BusError, messageOf } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { type Database, isDiskFull, type Statement } from "../../packages/base/sqlite/index.ts";
import {
  type Cancel,
  type Clock,
  type Deferred,
  deferred,
} from "../../packages/base/system/index.ts";

const SETTLED = Promise.resolve();
/** A commit waits while each turn of the event loop brings more writes, but no longer than this. */
const GATHER_TURNS = 4;
/** How long lazy writes wait for others to share their sync. */
const LAZY_MS = 20;

/**
 * SQLite with group commit. The first write opens a transaction, everything else that has arrived
 * joins it, and one sync ends it. So a change and its notices are always one write, and nobody is
 * answered before `durable()`. There is no rollback of one call: decide first, then write.
 */
export class Store {
  private readonly statements = new Map<string, Statement<unknown[], unknown>>();
  private readonly lateWrites = new Set<() => void>();
  private commit: Deferred<void> | undefined;
  private isGrowing = false;
  private isWritingLazily = false;
  /** Set while the open transaction has only lazy writes, and nobody waits for it. */
  private lazyCommit: Cancel | undefined;
  private failure: BusError | undefined;

  /** After `failed`, memory is ahead of the disk: whatever was built on this store must go. */
  constructor(
    private readonly db: Database,
    private readonly clock: Clock,
    private readonly failed: (error: unknown) => void,
  ) {}

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.prepare<Row>(sql).get(...values);
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.prepare<Row>(sql).all(...values);
  }

  /** Reads rows as they are asked for. Nothing may be written until the loop over them ends. */
  each<Row>(sql: string, ...values: unknown[]): Iterable<Row> {
    return this.prepare<Row>(sql).iterate(...values);
  }

  /** As `each`, with a row as the list of its columns, which is twice as quick to read. */
  eachList(sql: string, ...values: unknown[]): Iterable<unknown[]> {
    return this.prepare<unknown[]>(sql)
      .raw()
      .iterate(...values);
  }

  /** Runs a statement that changes rows. Returns the id of the last row inserted. */
  run(sql: string, ...values: unknown[]): number {
    this.begin();
    return Number(this.prepare(sql).run(...values).lastInsertRowid);
  }

  /** Runs a statement that changes rows and has a RETURNING clause. */
  change<Row>(sql: string, ...values: unknown[]): Row[] {
    this.begin();
    return this.all<Row>(sql, ...values);
  }

  /** Runs `write` once, just before the commit, however often it is asked for. */
  beforeCommit(write: () => void): void {
    this.begin();
    this.lateWrites.add(write);
  }

  readMeta<T>(key: string, schema: z.ZodType<T>): T | undefined {
    const row = this.get<{ value: string }>("SELECT value FROM meta WHERE key = ?", key);
    return row && parseJson(schema, row.value, `the stored ${key}`);
  }

  writeMeta(key: string, value: unknown): void {
    this.run("REPLACE INTO meta VALUES (?, ?)", key, JSON.stringify(value));
  }

  /** Resolves when everything written so far is on disk. */
  durable(): Promise<void> {
    if (this.failure) return Promise.reject(this.failure);
    this.hurry();
    return this.commit?.promise ?? SETTLED;
  }

  /** Runs `work`, whose writes could be made again after a crash, and so start no sync themselves. */
  lazily(work: () => void): void {
    const before = this.isWritingLazily;
    this.isWritingLazily = true;
    try {
      work();
    } finally {
      this.isWritingLazily = before;
    }
  }

  durableExceptLazy(): Promise<void> {
    return this.lazyCommit ? SETTLED : this.durable();
  }

  /** Runs `work` once everything written so far is on disk, and never if that fails. */
  afterCommit(work: () => void): void {
    if (this.failure) return;
    (this.commit?.promise ?? SETTLED).then(work).catch((error: unknown) => this.fail(error));
  }

  commitNow(): void {
    const { commit } = this;
    if (!commit) return;
    try {
      for (const write of this.lateWrites) {
        this.lateWrites.delete(write);
        write();
      }
      this.prepare("COMMIT").run();
      this.endTransaction();
      commit.resolve();
    } catch (error) {
      this.fail(error);
    }
  }

  /** Commits, and then runs what SQLite allows only outside a transaction. */
  betweenCommits<T>(work: (db: Database) => T): T {
    this.commitNow();
    if (this.failure) throw this.failure;
    return work(this.db);
  }

  /** Undoes all that is not yet on disk, and fails those who wait for it. */
  fail(error: unknown): void {
    if (this.failure) return;
    const remedy = isDiskFull(error)
      ? "Free 10 MB on its disk, and try again. `server prune` can then free more"
      : "Try again";
    this.failure = new BusError(
      "internal",
      `the local server could not store this (${messageOf(error)}). ${remedy}`,
    );
    this.commit?.reject(this.failure);
    this.endTransaction();
    if (this.db.open && this.db.inTransaction) this.db.exec("ROLLBACK");
    this.failed(error);
  }

  close(): void {
    this.commitNow();
    this.failure ??= new BusError("internal", "the local server stopped before it could answer");
  }

  private begin(): void {
    this.isGrowing = true;
    if (this.commit) return this.isWritingLazily ? undefined : this.hurry();
    this.prepare("BEGIN IMMEDIATE").run();
    this.commit = deferred();
    if (this.isWritingLazily) this.lazyCommit = this.clock.after(LAZY_MS, () => this.commitNow());
    else this.gather(this.commit, GATHER_TURNS);
  }

  private hurry(): void {
    if (!this.commit || !this.lazyCommit) return;
    this.lazyCommit();
    this.lazyCommit = undefined;
    this.gather(this.commit, GATHER_TURNS);
  }

  private endTransaction(): void {
    this.lazyCommit?.();
    this.lazyCommit = undefined;
    this.commit = undefined;
  }

  /** A client sends its first calls while it still makes the rest, and they should share a sync. */
  private gather(commit: Deferred<void>, turns: number): void {
    this.clock.soon(() => {
      if (this.commit !== commit) return;
      if (turns === 1 || !this.isGrowing) return this.commitNow();
      this.isGrowing = false;
      this.gather(commit, turns - 1);
    });
  }

  private prepare<Row>(sql: string): Statement<unknown[], Row> {
    if (this.failure) throw this.failure;
    let statement = this.statements.get(sql);
    if (!statement) {
      // SQLite compiles a statement again each time that a bare LIMIT is bound, but not an expression.
      statement = this.db.prepare(sql.replace(/LIMIT (?=[?@])/g, "LIMIT +"));
      this.statements.set(sql, statement);
    }
    // The caller wrote the query, and names the shape of its rows.
    return statement as Statement<unknown[], Row>;
  }
}
