import type { Eviction } from "../../packages/base/core/claims/index.ts";
import { BusError } from "../../packages/base/core/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { ThreadNews, Threads } from "../base/index.ts";
import { evictionOf } from "../claims/index.ts";
import type { Connection, Link } from "../link/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import { type PeerList, relist } from "./peer-list.ts";

/**
 * Which of this server's threads are in the shared space. This server's word counts: what the
 * relay missed, it is told when the link is back.
 */
export class Membership {
  constructor(
    private readonly threads: Threads,
    private readonly link: Link,
    private readonly peers: PeerList,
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

  async connectionFor(thread: string): Promise<Connection> {
    this.requireJoined(thread);
    if (this.link.up) return this.link.up;
    const connection = await this.link.ready();
    this.requireJoined(thread);
    return connection;
  }

  /** Returns the thread's address. */
  join(thread: string, description: string, roles: string[]): Promise<string> {
    return this.link.repeating(() => this.tryJoin(thread, description, roles));
  }

  private async tryJoin(thread: string, description: string, roles: string[]): Promise<string> {
    const connection = await this.link.ready();
    if (roles.length > 0 && !connection.supports("roles")) throw connection.lackOf("roles");
    const { activity = null, capabilities = [] } = this.threads.get(thread) ?? {};
    const request = { op: "join", thread, description, activity, capabilities, roles } as const;
    const joined = await connection.request(request, (peer) => {
      if (!peer || this.shared.own.isDeparting(peer.address)) return;
      if (!this.threads.isActive(thread)) return void this.depart(thread, "left").catch(ignore);
      const now = this.threads.update(thread, { description, roles });
      this.peers.put(peer.address, peer);
      // The thread may have changed while the request was under way.
      relist(connection, now, peer);
    });
    return joined.address;
  }

  /**
   * Ends all that `thread` has in the shared space, here at once and then at the relay. It is out
   * even if this throws. `stored` is called in the same commit. Both get the claims released.
   * One whose agent has exited stays a peer, so that its mail awaits a resume.
   */
  async depart(
    thread: string,
    cause: Eviction,
    stored: (released: number) => void = ignore,
  ): Promise<number> {
    const { link, threads, shared } = this;
    const address = link.addressOf(thread);
    const ended = shared.own.evict(address, cause);
    stored(ended.filter((claim) => "token" in claim).length);
    if (cause !== "exited") {
      this.peers.put(address, null);
      if (threads.isJoined(thread)) threads.update(thread, { description: null, roles: [] });
    }
    if (!link.up) {
      for (const claim of ended) shared.unsettle(claim);
      throw link.failure();
    }
    const departed = shared.own.expectDeparture(address);
    const { released } = await link.up.request({ op: "leave", thread, cause }, (reply) => {
      departed();
      if (!reply) for (const claim of ended) shared.unsettle(claim);
    });
    return released;
  }

  /** Takes every thread out of the shared space and ends the link. Returns whether the relay heard. */
  async disconnect(): Promise<boolean> {
    const { threads, link, shared } = this;
    const names = (): string[] => threads.list().map(({ name }) => name);
    await link.ready().catch(ignore);
    const known = names().filter((name) => threads.isJoined(name) || shared.involves(name));
    const left = await Promise.allSettled(known.map((name) => this.depart(name, "disconnected")));
    // A thread needs no join for some claims, so it may have taken one meanwhile.
    const late = names().filter((name) => shared.involves(name));
    for (const name of late) shared.own.evict(link.addressOf(name), "disconnected");
    link.adopt(null);
    return late.length === 0 && left.every(({ status }) => status === "fulfilled");
  }

  private follow({ thread, before }: ThreadNews): void {
    const { name, description, roles } = thread;
    const cause = evictionOf(thread);
    if (cause && (before?.description || this.shared.involves(name))) {
      this.depart(name, cause).catch(ignore);
    } else if (this.link.up) {
      // The relay has a new description or role already, since only its answer to `join` sets one.
      relist(this.link.up, thread, before && { ...before, description, roles });
    }
  }
}
