import type { Eviction } from "../../packages/base/core/claims/records.ts";
import { needsJoin, UNDISCLOSED } from "../../packages/base/core/claims/sharing.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { ThreadNews, Threads } from "../base/threads.ts";
import { evictionOf } from "../claims/local-claims.ts";
import type { Connection } from "../link/connection.ts";
import type { Link } from "../link/link.ts";
import type { SharedView } from "../shared-claims/view.ts";

/**
 * Which of this server's threads are in the shared space. This server's word counts: what the
 * relay missed, it is told when the link is back.
 */
export class Membership {
  constructor(
    private readonly threads: Threads,
    private readonly link: Link,
    private readonly shared: SharedView,
  ) {
    threads.changed.on((news) => this.follow(news));
  }

  requireJoined(thread: string): void {
    this.link.requireConfigured();
    if (this.threads.isJoined(thread)) return;
    const command = `${this.threads.programOf(thread)} join --description '<what you do>'`;
    throw new BusError(
      "not_joined",
      `${thread} is not in the shared space. Join it with: ${command}`,
    );
  }

  /** Refuses a thread that may have no shared claim on `key`. */
  requireClaimant(thread: string, key: string): void {
    if (needsJoin(key)) return this.requireJoined(thread);
    this.link.requireConfigured();
    if (!this.threads.isActive(thread)) throw new BusError("forbidden", `${thread} has ended`);
  }

  /** What the relay may learn of a thread's own words. */
  disclose(thread: string, words: string, instead: string = UNDISCLOSED): string {
    return this.threads.isJoined(thread) ? words : instead;
  }

  async connectionFor(thread: string): Promise<Connection> {
    this.requireJoined(thread);
    if (this.link.up) return this.link.up;
    const connection = await this.link.ready();
    this.requireJoined(thread);
    return connection;
  }

  async join(thread: string, description: string): Promise<string> {
    const connection = await this.link.ready();
    const activity = this.threads.get(thread)?.activity ?? null;
    const joined = await connection.request(
      { op: "join", thread, description, activity },
      (peer) => {
        if (!peer || this.shared.own.isDeparting(peer.address)) return;
        if (!this.threads.isActive(thread)) return void this.depart(thread, "left").catch(ignore);
        this.threads.update(thread, { description });
        this.shared.mirror.apply({ table: "peer", id: peer.address, value: peer });
      },
    );
    return joined.address;
  }

  /** Returns how many claims that released. It is out of the space even if this throws. */
  async leave(thread: string, stored: (released: number) => void): Promise<number> {
    const { link, shared } = this;
    await link.ready().catch(ignore);
    // In the same commit as the departure.
    stored(shared.own.table.holdingsByOwner.get(shared.addressOf(thread)).size);
    return this.depart(thread, "left");
  }

  /** Takes out every thread that the relay knows of. Returns whether the relay heard. */
  async departAll(cause: Eviction): Promise<boolean> {
    const { threads, shared } = this;
    const known = threads
      .list()
      .filter(({ name }) => threads.isJoined(name) || shared.involves(name));
    const departures = await Promise.allSettled(known.map(({ name }) => this.depart(name, cause)));
    // A thread needs no join for some claims, so it may have taken one meanwhile.
    const late = threads
      .list()
      .flatMap(({ name }) => shared.own.evict(shared.addressOf(name), cause));
    return late.length === 0 && departures.every(({ status }) => status === "fulfilled");
  }

  /** Ends all that `thread` has in the shared space, here at once and then at the relay. */
  async depart(thread: string, cause: Eviction): Promise<number> {
    const { link, shared } = this;
    const address = shared.addressOf(thread);
    const ended = shared.own.evict(address, cause);
    shared.mirror.apply({ table: "peer", id: address, value: null });
    if (this.threads.isJoined(thread)) this.threads.update(thread, { description: null });
    const unsettle = (): void => {
      for (const claim of ended) shared.unsettle(claim);
    };
    if (!link.up) {
      unsettle();
      throw link.failure();
    }
    const departed = shared.own.expectDeparture(address);
    const { released } = await link.up.request({ op: "leave", thread, cause }, (reply) => {
      departed();
      if (!reply) unsettle();
    });
    return released;
  }

  private follow({ thread, before }: ThreadNews): void {
    const { name, description, activity } = thread;
    const cause = evictionOf(thread);
    if (cause && (before?.description || this.shared.involves(name))) {
      this.depart(name, cause).catch(ignore);
    } else if (description !== null && activity !== before?.activity) {
      this.link.up?.request({ op: "join", thread: name, description, activity }).catch(ignore);
    }
  }
}
