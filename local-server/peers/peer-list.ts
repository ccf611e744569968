import { serverOf, threadOf, timestamp } from "../../packages/base/core/index.ts";
import {
  activity,
  type FleetRow,
  type Peer,
  type PeerRow,
  type PublicChange,
  peer,
} from "../../packages/base/protocol/index.ts";
import { Emitter, ignore } from "../../packages/base/system/index.ts";
import type { Thread, Threads } from "../base/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import { type Store, Table } from "../store/index.ts";

/** One peer has joined, changed or left. Null: the whole list is new. */
export type PeerNews = { address: string; peer: Peer | null; before: Peer | undefined } | null;

type Listing = Pick<Thread, "description" | "activity" | "capabilities" | "roles">;
export type BareRow = Omit<PeerRow, "holds" | "holds_count">;

/** Tells the relay what it shows of a joined thread, unless that is what it `had`. */
export function relist(connection: Connection, thread: Thread, had: Listing | undefined): void {
  const { name, description, activity, capabilities, roles } = thread;
  const isSame =
    had?.description === description &&
    had.activity === activity &&
    had.capabilities.join() === capabilities.join() &&
    had.roles.join() === roles.join();
  if (description === null || isSame) return;
  connection
    .request({ op: "join", thread: name, description, activity, capabilities, roles })
    .catch(ignore);
}

/** The threads in the shared space, as this server last heard of them. */
export class PeerList implements LinkFeature {
  readonly changed = new Emitter<PeerNews>();
  /** The servers that were offline when the relay last said. */
  private offline = new Set<string>();
  /** All that the relay then knew, with or without peers. */
  private servers: string[] = [];
  private readonly table: Table<Peer>;

  constructor(
    store: Store,
    private readonly threads: Threads,
    private readonly link: Link,
  ) {
    this.table = new Table(store, "peers", peer.extend({ activity: activity.unwrap() }), [
      "address",
    ]);
  }

  get(address: string): Peer | undefined {
    return this.table.get(address);
  }

  list(): Peer[] {
    return this.table.values();
  }

  /** Brings this copy up to date. Returns the servers that are offline. */
  async refresh(): Promise<Set<string>> {
    const { servers, offline } = await this.link.read({ op: "peers" });
    this.servers = servers;
    this.offline = new Set(offline);
    return this.offline;
  }

  rows(caller: string | null): BareRow[] {
    return this.table
      .values()
      .sort((a, b) => a.joinedAt - b.joinedAt)
      .map(({ address, description, activity, capabilities, roles, joinedAt }) => ({
        address,
        thread: threadOf(address),
        server: serverOf(address),
        description,
        joined: timestamp(joinedAt),
        online: !this.offline.has(serverOf(address)),
        activity,
        capabilities,
        roles,
        you: caller !== null && address === this.link.addressOf(caller),
      }));
  }

  /** By name. With `isFresh` false, it does not say which are online. */
  fleet(isFresh: boolean): FleetRow[] {
    const own = this.link.server;
    const counts = new Map([...this.servers, ...(own ? [own] : [])].map((name) => [name, 0]));
    for (const { address } of this.table.values()) {
      counts.set(serverOf(address), (counts.get(serverOf(address)) ?? 0) + 1);
    }
    return [...counts.keys()].sort().map((server) => ({
      server,
      online: isFresh ? !this.offline.has(server) : null,
      peers: counts.get(server) ?? 0,
      you: server === own,
    }));
  }

  put(address: string, peer: Peer | null): void {
    const before = this.table.get(address);
    if (peer) this.table.set(peer);
    else this.table.delete(address);
    this.changed.emit({ address, peer, before });
  }

  onChange(change: PublicChange): void {
    if (change.table === "peer") this.put(change.id, change.value);
  }

  /** Takes the relay's list, and corrects what it says of this server's threads. */
  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    const { threads, link } = this;
    this.replace(atRelay.flatMap(({ table, value }) => (table === "peer" && value ? [value] : [])));
    for (const thread of threads.list()) {
      relist(connection, thread, this.get(link.addressOf(thread.name)));
    }
    for (const { address } of this.table.values()) {
      const thread = threadOf(address);
      if (serverOf(address) !== link.server || threads.get(thread)?.description) continue;
      // Its join went unanswered, or it has left. It may still count on a claim that needs no join.
      connection.request({ op: "unlist", thread }).catch(ignore);
    }
  }

  onDisconnect(): void {
    this.servers = [];
    this.replace([]);
  }

  private replace(peers: Peer[]): void {
    this.table.clear();
    for (const peer of peers) this.table.set(peer);
    this.changed.emit(null);
  }
}
