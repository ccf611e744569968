import { BusError } from "../../packages/base/core/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import type { Foundation } from "./foundation.ts";
import type { Threads } from "./threads.ts";

const RETRY_MS = 2_000;

/**
 * Keeps the threads in step with their host. A host does not repeat what it said while no server
 * ran, so every active thread is looked up at the start. So is each new one, which may be the host's
 * even if it called through the socket.
 */
export class HostWatch {
  /** Threads that the host has yet to answer for. */
  private readonly unconfirmed = new Set<string>();
  private readonly alarm: Alarm;
  private closed = false;

  constructor(
    private readonly base: Foundation,
    private readonly threads: Threads,
  ) {
    this.alarm = new Alarm(base.clock, () => void this.checkUnconfirmed());
    threads.changed.on(({ thread, before }) => {
      if (!before && !thread.hosted) void this.check(thread.name);
    });
  }

  start(): void {
    for (const { name, state } of this.threads.list())
      if (state === "active") this.unconfirmed.add(name);
    this.alarm.within(0);
  }

  /** Asks the host about a thread. After a passing fault it resolves, and asks again later. */
  async check(name: string): Promise<void> {
    this.unconfirmed.delete(name);
    try {
      await this.threads.refresh(name);
    } catch (error) {
      if (!(error instanceof BusError)) return this.base.store.fail(error);
      if (this.unconfirmed.size === 0)
        this.base.log.warn({ why: error.message }, "the host failed");
      this.unconfirmed.add(name);
      this.alarm.within(RETRY_MS);
    }
  }

  close(): void {
    this.closed = true;
    this.alarm.stop();
  }

  private async checkUnconfirmed(): Promise<void> {
    for (const name of [...this.unconfirmed]) {
      if (!this.closed && this.unconfirmed.has(name)) await this.check(name);
    }
  }
}
