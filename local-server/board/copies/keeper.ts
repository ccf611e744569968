import { isShared } from "../../../packages/base/core/board/index.ts";
import { BusError, formatAddress } from "../../../packages/base/core/index.ts";
import type { PublicChange, Welcome } from "../../../packages/base/protocol/index.ts";
import {
  Alarm,
  type Deferred,
  deferred,
  ignore,
  pause,
} from "../../../packages/base/system/index.ts";
import type { Connection, LinkFeature } from "../../link/index.ts";
import { nextChore } from "./chores.ts";
import type { KnownHeads } from "./heads.ts";
import type { CopyParts } from "./parts.ts";
import { hasReached, SharedName } from "./shared-name.ts";

const RETRY_MS = 1_000;

/** Runs the chores of each shared name, one at a time, for as long as there is a connection. */
export class Keeper implements LinkFeature {
  private readonly names = new Map<string, SharedName>();
  /** For each name that has a chore running: the end of it. */
  private readonly running = new Map<string, Deferred<void>>();
  /** The names under which the relay's store may still lack something that this server has. */
  private readonly healing = new Set<string>();
  /** The connection that the heads are from. */
  private connection: Connection | undefined;
  private readonly retry: Alarm;

  constructor(
    private readonly parts: CopyParts,
    private readonly heads: KnownHeads,
  ) {
    this.retry = new Alarm(parts.clock, () => {
      for (const key of this.names.keys()) this.start(key);
    });
    parts.link.takingOver.on(() => this.distrustCopies());
    heads.changed.on((key) => {
      const { copy, head } = this.of(key);
      if (copy && head && !hasReached(copy, head)) this.fallBehind(key);
      this.start(key);
    });
  }

  of(key: string): SharedName {
    const name = this.names.get(key) ?? new SharedName(this.parts, this.heads, key);
    this.names.set(key, name);
    return name;
  }

  /** Resolves once `isDone`, or no chore is left. Rejects if a chore fails, or there is no connection. */
  async until(key: string, isDone: () => boolean = (): boolean => false): Promise<void> {
    this.start(key);
    while (!isDone()) {
      const chore = this.running.get(key);
      if (chore) await chore.promise;
      else if (this.parts.link.up) return;
      else throw this.parts.link.failure();
    }
  }

  /** Runs `work` between two chores. It needs no connection. */
  async between(key: string, work: (name: SharedName) => Promise<void>): Promise<void> {
    while (this.running.has(key)) await this.running.get(key)?.promise.catch(ignore);
    await this.run(key, () => work(this.of(key)));
  }

  onWelcome({ space }: Welcome): void {
    this.onDisconnect();
    this.heads.space = space;
  }

  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    const { heads, parts } = this;
    const { projects } = parts.board;
    this.healing.clear();
    if (!connection.supports("boards")) return;
    this.connection = connection;
    heads.replace(atRelay.flatMap(({ table, value }) => (table === "head" && value) || []));
    const stored = projects.all.flatMap(({ key, record, standing }) => {
      if (isShared(key)) return key;
      return standing.sentAs ?? (record.shared ? formatAddress(key, parts.link.server) : []);
    });
    const taken = projects.unshared.values().map(({ project }) => project);
    for (const key of new Set([...heads.keys(), ...stored, ...taken])) {
      this.of(key).asked.clear();
      // A chore of the last connection has yet to end, and what follows it is not known.
      if (this.running.has(key)) this.healing.add(key);
      this.start(key);
    }
  }

  healed(connection: Connection): Promise<unknown> | undefined {
    const finish = async (key: string): Promise<void> => {
      while (!connection.closeReason && this.healing.has(key)) {
        await (this.running.get(key)?.promise ?? pause(this.parts.clock, RETRY_MS)).catch(ignore);
      }
    };
    return this.healing.size > 0 ? Promise.all([...this.healing].map(finish)) : undefined;
  }

  onChange({ table, value }: PublicChange): void {
    if (table === "head" && value) this.heads.hear(value);
  }

  onDisconnect(): void {
    this.connection = undefined;
    this.heads.replace([]);
    for (const { key } of this.parts.board.projects.all) if (isShared(key)) this.fallBehind(key);
  }

  close(): void {
    this.retry.stop();
  }

  /** A rehearsed relay continues a log with entries of its own. In no known epoch, a copy is pulled afresh. */
  private distrustCopies(): void {
    const { board, clock } = this.parts;
    const drafts = [...this.names.values()].flatMap(({ draft }) => draft?.project ?? []);
    for (const copy of [...drafts, ...board.projects.all.filter(({ key }) => isShared(key))]) {
      board.projects.note(copy, { epoch: clock.randomId() });
    }
  }

  /** The copy was current for as long as the relay was heard from, and may not be any longer. */
  private fallBehind(key: string): void {
    const { board, link, clock, store } = this.parts;
    const copy = board.projects.get(key);
    if (copy?.standing.behindSince !== null) return;
    const behindSince = link.checkpoint.heardAt ?? clock.wall();
    store.lazily(() => board.projects.note(copy, { behindSince }));
  }

  private start(key: string): void {
    const { connection } = this;
    if (this.running.has(key) || !connection || connection.closeReason) return;
    const name = this.of(key);
    const chore = nextChore(name);
    if (chore?.heals) this.healing.add(key);
    else this.healing.delete(key);
    // More may have been heard by the time that it runs.
    if (chore) this.run(key, () => nextChore(name)?.run(connection)).catch(ignore);
  }

  /** Those who wait for a chore go on once the next has begun, so they can tell when none is left. */
  private async run(key: string, work: () => Promise<void> | void): Promise<void> {
    const { store, log, link } = this.parts;
    const end = deferred();
    this.running.set(key, end);
    try {
      // Not in the middle of whatever set it off.
      await Promise.resolve().then(work);
      this.running.delete(key);
      this.start(key);
      end.resolve();
    } catch (error) {
      this.running.delete(key);
      end.reject(error);
      if (!(error instanceof BusError)) store.fail(error);
      else if (link.up) {
        log.info({ project: key, why: error.message }, "a shared project will be tried again");
        this.retry.within(RETRY_MS);
      }
      throw error;
    }
  }
}
