import assert from "node:assert/strict";
import { dial } from "../../local-server/link/dial.ts";
import { LocalServer } from "../../local-server/server.ts";
import { type Database, openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { type Clock, systemClock } from "../../packages/base/system/clock.ts";
import { Client } from "../../packages/interfaces/client/client.ts";

const build = { rev: null, dirty: false, sourceDir: "", loadedAt: "", why: null };

/** A local server in this process, with a wall clock that a test can move. */
export class InProcess {
  aheadMs = 0;
  /** What the server logged as a fault. `close` throws if any is left. */
  readonly errors: unknown[] = [];
  readonly db: Database;
  /** Calls with no thread. `bus.as(name)` is any thread. */
  readonly bus: Client;
  server: LocalServer;

  constructor(
    db = openDatabase(":memory:"),
    private readonly clock: Clock = systemClock,
  ) {
    this.db = db;
    this.server = this.start();
    this.bus = new Client(
      {
        send: ({ thread }, op, input, signal) =>
          this.server.call(op, input, {
            thread,
            program: "bus",
            files: null,
            signal: () => signal ?? new AbortController().signal,
          }),
        close: () => this.server.close(),
      },
      { thread: null, cwd: null, userHome: null },
    );
  }

  restart() {
    this.server.close();
    this.server = this.start();
  }

  close() {
    this.server.close();
    this.db.close();
    assert.deepEqual(this.errors, []);
  }

  private start() {
    const broke = (details: unknown) => void this.errors.push(details);
    return new LocalServer({
      db: this.db,
      clock: {
        ...this.clock,
        wall: () => this.clock.wall() + this.aheadMs,
        uptime: () => this.clock.uptime() + this.aheadMs,
      },
      log: { info() {}, warn: broke, error: broke },
      identity: { home: "", version: "0", build },
      dial,
    });
  }
}
