import { z } from "zod";
import { LONGEST_LEASE_MS } from "../../../packages/base/core/board/index.ts";
import { BusError } from "../../../packages/base/core/index.ts";
import { Alarm } from "../../../packages/base/system/index.ts";
import type { Foundation } from "../../base/index.ts";
import type { Connection, Link } from "../../link/index.ts";
import { Table } from "../../store/index.ts";
import type { Exchanges } from "./exchanges.ts";
import { encode } from "./packets.ts";

/** A recall is repeated after a tenth of its age, within these bounds. */
const AGAIN_MS = { least: 500, most: 30_000 };
/** By then the waits and leases that it is about have run out by themselves. */
const RECALL_FOR_MS = 2 * LONGEST_LEASE_MS;

const recall = z.object({
  /** `withdraw` undoes the call with this id, and `exited` all that the thread has. */
  type: z.enum(["withdraw", "exited"]),
  id: z.string(),
  home: z.string(),
  thread: z.string(),
  since: z.number(),
});
const visited = z.object({ thread: z.string(), homes: z.array(z.string()) });
export type Recall = z.infer<typeof recall>;

/**
 * Asks homes to take back leases and waits that no worker will attend to, until they confirm it.
 * A recall is on disk before the call that it may have to undo leaves.
 */
export class Recalls {
  private readonly stored: Table<Recall>;
  /** By thread, the homes at which it may hold a lease or wait. */
  private readonly visited: Table<{ thread: string; homes: string[] }>;
  private readonly due: Set<Recall>;
  private readonly inFlight = new Set<Recall>();
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly link: Link,
    private readonly exchanges: Exchanges,
  ) {
    this.stored = new Table(base.store, "recalls", recall, ["id"]);
    this.visited = new Table(base.store, "visited_boards", visited, ["thread"]);
    this.due = new Set(this.stored.values());
    this.alarm = new Alarm(base.clock, () => this.sendDue());
    link.changed.on((state) => state === "connected" && this.sendDue());
  }

  /** For a call that may take a lease. It is sent on `issue`, or after a crash, unless dropped. */
  prepare(id: string, home: string, thread: string): Recall {
    const homes = this.visited.get(thread)?.homes ?? [];
    if (!homes.includes(home)) this.visited.set({ thread, homes: [...homes, home] });
    return this.keep({ type: "withdraw", id, home, thread });
  }

  issue(issued: Recall): void {
    this.due.add(issued);
    this.alarm.within(0);
  }

  drop(dropped: Recall): void {
    this.due.delete(dropped);
    this.stored.delete(dropped.id);
  }

  exited(thread: string): void {
    for (const home of this.visited.get(thread)?.homes ?? []) {
      this.issue(this.keep({ type: "exited", id: this.base.clock.randomId(), home, thread }));
    }
    this.visited.delete(thread);
  }

  /** Goes before a thread asks for work: a later recall would end what it was told that it has. */
  async settle(connection: Connection, home: string, thread: string): Promise<void> {
    for (const owed of this.due) {
      if (owed.home === home && owed.thread === thread) await this.send(connection, owed);
    }
  }

  close(): void {
    this.alarm.stop();
  }

  private keep(terms: Omit<Recall, "since">): Recall {
    const kept = { ...terms, since: this.base.clock.wall() };
    this.stored.set(kept);
    return kept;
  }

  private async send(connection: Connection, sent: Recall): Promise<void> {
    const { type, home, thread, id: call } = sent;
    const id = this.base.clock.randomId();
    const body = encode(type === "exited" ? { type, id, thread } : { type, id, call });
    await this.exchanges.ask(connection, home, null, id, body);
    this.drop(sent);
  }

  private sendDue(): void {
    const connection = this.link.up;
    if (!connection) return;
    for (const owed of this.due) {
      if (this.inFlight.has(owed)) continue;
      this.inFlight.add(owed);
      this.send(connection, owed)
        .finally(() => this.inFlight.delete(owed))
        .catch((error: unknown) => {
          if (!(error instanceof BusError)) throw error;
          const ageMs = this.base.clock.wall() - owed.since;
          if (ageMs > RECALL_FOR_MS) this.drop(owed);
          else this.alarm.within(Math.min(Math.max(ageMs / 10, AGAIN_MS.least), AGAIN_MS.most));
        })
        .catch((error: unknown) => this.base.store.fail(error));
    }
  }
}
