import { BusError, messageOf } from "../packages/base/core/index.ts";
import { type Answered, failureAnswer, isRead } from "../packages/base/protocol/index.ts";
import { type Database, isDiskFull } from "../packages/base/sqlite/index.ts";
import {
  type Cancel,
  type Clock,
  Emitter,
  guardedClock,
  type Log,
} from "../packages/base/system/index.ts";
import type { Caller, HttpListener } from "./base/index.ts";
import { dispatch } from "./dispatch.ts";
import { Services, type Surroundings } from "./services.ts";
import { migrate, Store } from "./store/index.ts";

const RESTART_MS = 1_000;

/** The HTTP API, which `packages/interfaces/http` provides to whoever serves a home. */
export interface HttpApi extends HttpListener {
  start(server: LocalServer): Promise<void>;
  close(): Promise<void>;
}

export interface ServerOptions extends Surroundings {
  db: Database;
  clock: Clock;
  log: Log;
  /** Whether the database's file was deleted. Nothing is answered from it then. */
  isLost?: () => boolean;
}

/**
 * A local server on an open database. Its state lives in memory and runs ahead of the disk, so after
 * a failed write it does what it would after a crash: it starts again from what the disk has.
 */
export class LocalServer {
  /** Fires when the services are dropped. Whatever listens to them must let go. */
  readonly dropped = new Emitter<void>();
  private running: Services | undefined;
  private cancelRestart: Cancel | undefined;
  private closed = false;
  private failedOnFullDisk = false;

  constructor(private readonly options: ServerOptions) {
    migrate(options.db);
    try {
      this.start();
    } catch (error) {
      // Nobody else can end the retries, which would keep the process alive.
      this.close();
      throw error;
    }
  }

  /** Do not keep this across an `await`. */
  get services(): Services {
    if (this.closed) throw new Error("the local server has stopped");
    return this.running ?? this.start();
  }

  async call(operation: string, input: unknown, caller: Caller): Promise<Answered> {
    try {
      if (this.options.isLost?.()) {
        throw new BusError("internal", "the local server's database was deleted. Try again");
      }
      const { services } = this;
      services.sinceStart.hasRunChange ||= !isRead(operation);
      const first = await dispatch(services, operation, input, caller);
      const diskFilled = this.running !== services && this.failedOnFullDisk;
      if (first.answer.ok || !diskFilled || !isRead(operation)) return first;
      // See `full-disk.ts`.
      const fresh = this.services;
      const mayShow = (): boolean => fresh.sinceStart.mayShow(operation, input);
      return await dispatch(fresh, operation, input, caller, mayShow);
    } catch (error) {
      return { answer: failureAnswer(error) };
    }
  }

  /** Stores what is unsaved and stops. The database stays open. */
  close(): void {
    const { running } = this;
    this.closed = true;
    this.cancelRestart?.();
    if (!running) return;
    this.drop();
    try {
      if (running.link.config) running.link.checkpoint.save();
    } finally {
      running.store.close();
    }
  }

  private start(): Services {
    const { db, log } = this.options;
    const store: Store = new Store(db, this.options.clock, (error) => this.recoverFrom(error));
    const clock = guardedClock(this.options.clock, (error) => store.fail(error));
    try {
      const services = new Services(store, clock, log, this.options);
      this.running = services;
      services.start();
      return services;
    } catch (error) {
      store.fail(error);
      throw error;
    }
  }

  private drop(): void {
    const { running } = this;
    this.running = undefined;
    try {
      running?.close();
    } catch (error) {
      this.options.log.warn({ why: messageOf(error) }, "a part did not close cleanly");
    }
    this.dropped.emit();
  }

  private recoverFrom(error: unknown): void {
    const { clock, log } = this.options;
    log.error(
      { why: messageOf(error), stack: error instanceof Error ? error.stack : undefined },
      "starting again from the disk",
    );
    this.failedOnFullDisk = isDiskFull(error);
    this.drop();
    this.cancelRestart?.();
    if (this.closed) return;
    // A start that fails comes back here, and so is tried again.
    this.cancelRestart = guardedClock(clock, () => undefined).after(
      RESTART_MS,
      () => this.services,
    );
  }
}
