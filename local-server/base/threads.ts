import * as z from "zod";
import { BusError, messageOf, parseThread } from "../../packages/base/core/index.ts";
import type { Activity, ThreadState } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "./foundation.ts";
import { type Host, STANDALONE_PROGRAM } from "./host.ts";

const LAST_HOST = "host";

export interface Thread {
  name: string;
  state: ThreadState;
  /** Whether a host runs it, and so takes its messages and reports its end. */
  hosted: 0 | 1;
  /** Set while it is in the shared space. */
  description: string | null;
  activity: Activity;
  /** What it has declared that it can do, which a task may require. */
  capabilities: string[];
  /** What is sent to one of these may go to it. */
  roles: string[];
  addedAt: number;
}

type StoredThread = Omit<Thread, "capabilities" | "roles"> & {
  capabilities: string;
  roles: string;
};

export interface ThreadNews {
  thread: Thread;
  before: Thread | undefined;
}

/** The threads of this server. */
export class Threads {
  readonly changed = new Emitter<ThreadNews>();
  private readonly byName = new Map<string, Thread>();
  private readonly active = new Set<string>();
  private lookUps = 0;
  /** For each thread, the number of the look-up whose answer is recorded. */
  private readonly recordedLookUp = new Map<string, number>();

  constructor(
    private readonly base: Foundation,
    private readonly host: Host | undefined,
  ) {
    const sql = `SELECT name, state, hosted, description, activity, capabilities, roles, added_at AS addedAt
      FROM threads ORDER BY added_at`;
    for (const row of base.store.all<StoredThread>(sql)) {
      const [capabilities, roles] = [JSON.parse(row.capabilities), JSON.parse(row.roles)];
      this.byName.set(row.name, { ...row, capabilities, roles });
      if (row.state === "active") this.active.add(row.name);
    }
  }

  /**
   * A hosted thread that its host does not know has been deleted. That holds only of the same host,
   * so under a new one no thread counts as hosted until that host has said so.
   */
  recordHost(id: string): void {
    if (this.base.store.readMeta(LAST_HOST, z.string()) === id) return;
    this.base.store.writeMeta(LAST_HOST, id);
    for (const { name, state, hosted } of this.list()) {
      if (hosted && state === "active") this.update(name, { hosted: 0, activity: null });
    }
  }

  get(name: string): Thread | undefined {
    return this.byName.get(name);
  }

  list(): Thread[] {
    return [...this.byName.values()];
  }

  /** Those that are active, and whose agents have not exited. */
  atWork(): Thread[] {
    return [...this.active].flatMap((name) => (this.isAtWork(name) && this.get(name)) || []);
  }

  isActive(name: string): boolean {
    return this.get(name)?.state === "active";
  }

  /** Whether it is active, and its agent has not exited. */
  isAtWork(name: string): boolean {
    return this.isActive(name) && this.get(name)?.activity !== "gone";
  }

  isJoined(name: string): boolean {
    return (this.get(name)?.description ?? null) !== null;
  }

  /** How `name` runs the bus, for the commands that we suggest to it. */
  programOf(name: string): string {
    return this.get(name)?.hosted && this.host ? this.host.program : STANDALONE_PROGRAM;
  }

  /** Changes a thread, or makes it known. One that is not active is out of the shared space. */
  update(name: string, patch: Partial<Omit<Thread, "name" | "addedAt">>): Thread {
    const { store, clock } = this.base;
    const before = this.get(name);
    const fresh = { name, state: "active", hosted: 0, description: null, activity: null } as const;
    const thread: Thread = {
      ...(before ?? { ...fresh, capabilities: [], roles: [], addedAt: clock.wall() }),
      ...patch,
    };
    if (thread.state !== "active")
      Object.assign(thread, { description: null, activity: null, roles: [] });
    if (thread.state === "deleted") thread.capabilities = [];
    if (JSON.stringify(thread) === JSON.stringify(before)) return thread;
    store.run(
      "REPLACE INTO threads VALUES (@name, @state, @hosted, @description, @activity, @addedAt, @now, @capabilities, @roles)",
      {
        ...thread,
        now: clock.wall(),
        capabilities: JSON.stringify(thread.capabilities),
        roles: JSON.stringify(thread.roles),
      },
    );
    this.byName.set(name, thread);
    this.active[thread.state === "active" ? "add" : "delete"](name);
    this.changed.emit({ thread, before });
    return thread;
  }

  /** Drops the record of a thread that has ended. Its name is then free. */
  forget(name: string): void {
    this.base.store.run("DELETE FROM threads WHERE name = ?", name);
    this.byName.delete(name);
    this.active.delete(name);
    this.recordedLookUp.delete(name);
  }

  /** Refuses a caller whose name is bad, or who has ended. */
  checkCaller(name: string): void {
    const thread = this.get(name);
    if (!thread) parseThread(name);
    else if (thread.state !== "active") {
      const remedy =
        thread.hosted && this.host ? "restore it in its host" : `bus thread add ${name}`;
      throw new BusError("forbidden", `${name} is ${thread.state}. To bring it back: ${remedy}`);
    }
  }

  /** Asks the host about a thread, and records what it says. */
  async refresh(name: string): Promise<void> {
    if (!this.host) return;
    const lookUp = ++this.lookUps;
    const found = await this.host.lookUp(name).catch((error: unknown) => {
      throw new BusError(
        "internal",
        `could not find out whether ${name} exists (${messageOf(error)}). Try again`,
      );
    });
    // An answer that was overtaken would bring back, say, a prompt that has since been answered.
    if (lookUp < (this.recordedLookUp.get(name) ?? 0)) return;
    if (!found && !this.get(name)?.hosted) return;
    this.recordedLookUp.set(name, lookUp);
    this.update(name, found ? { ...found, hosted: 1 } : { state: "deleted" });
  }

  /** Brings what is known of `names` up to date, as far as the host can say. */
  async refreshRecipients(names: string[]): Promise<void> {
    const refresh = (name: string): Promise<void> =>
      // A passing fault need not stop a message to a thread that we know: delivery is retried.
      this.refresh(name).catch((error: unknown) => {
        if (!this.isActive(name)) throw error;
      });
    await Promise.all(names.filter((name) => this.get(name)?.hosted !== 0).map(refresh));
  }

  requireRecipient(name: string): void {
    const state = this.get(name)?.state;
    if (state === "active") return;
    const unknown = this.host?.unknownThread ?? "not a thread this server knows";
    const what = state === "archived" ? state : state ? `deleted, so it is ${unknown}` : unknown;
    const program = this.host?.program ?? STANDALONE_PROGRAM;
    throw new BusError(
      "unknown_address",
      `${name} is ${what}. Nothing was sent. See: ${program} thread list`,
    );
  }
}
