import { isRemote, Multimap, serverOf } from "../../packages/base/core/index.ts";
import type { Peer } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Threads } from "../base/index.ts";
import type { Link } from "../link/index.ts";
import type { PeerList } from "../peers/index.ts";

type Listed = Pick<Peer, "roles" | "activity">;

/** The live threads that have each role: this server's own, and other servers' as it last heard. */
export class Roster {
  /** A thread was seen to give up a role, or to go. It does not fire for what a new connection finds. */
  readonly lost = new Emitter<{ address: string; role: string }>();
  private readonly listed = new Map<string, Listed>();
  /** By role. A thread goes to the back when it is chosen, and when its activity changes. */
  private readonly idle = new Multimap<string, string>();
  private readonly busy = new Multimap<string, string>();
  /** At a prompt, and so unable to read until a person comes. */
  private readonly waiting = new Multimap<string, string>();

  constructor(
    threads: Threads,
    private readonly peers: PeerList,
    private readonly link: Link,
  ) {
    for (const thread of threads.list()) this.put(thread.name, thread);
    this.loadPeers();
    threads.changed.on(({ thread }) => this.follow(thread.name, thread));
    peers.changed.on((news) => {
      if (!news) this.loadPeers();
      else if (this.isElsewhere(news.address)) this.follow(news.address, news.peer);
    });
  }

  has(address: string, role: string): boolean {
    return this.listed.get(address)?.roles.includes(role) ?? false;
  }

  /** The next in turn that `mayHave` allows, an idle one first. */
  choose(role: string, mayHave: (address: string) => boolean): string | undefined {
    for (const line of [this.idle, this.busy, this.waiting]) {
      for (const address of line.get(role)) {
        if (!mayHave(address)) continue;
        line.delete(role, address);
        line.add(role, address);
        return address;
      }
    }
    return undefined;
  }

  private isElsewhere(address: string): boolean {
    return serverOf(address) !== this.link.server;
  }

  private loadPeers(): void {
    for (const address of [...this.listed.keys()].filter(isRemote)) this.put(address, null);
    for (const peer of this.peers.list()) {
      if (this.isElsewhere(peer.address)) this.put(peer.address, peer);
    }
  }

  private follow(address: string, now: Listed | null): void {
    const had = this.listed.get(address)?.roles ?? [];
    this.put(address, now);
    for (const role of had) if (!this.has(address, role)) this.lost.emit({ address, role });
  }

  private put(address: string, now: Listed | null): void {
    const before = this.listed.get(address);
    if (before) this.index(address, before, "delete");
    this.listed.delete(address);
    if (!now || now.activity === "gone" || now.roles.length === 0) return;
    this.listed.set(address, now);
    this.index(address, now, "add");
  }

  private index(address: string, { roles, activity }: Listed, edit: "add" | "delete"): void {
    const line = activity === "idle" || activity === "waiting" ? this[activity] : this.busy;
    for (const role of roles) line[edit](role, address);
  }
}
