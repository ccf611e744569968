import type { NatsConnection } from "@nats-io/transport-node";
import { BusError } from "../../packages/base/core/index.ts";
import { deferred, ignore } from "../../packages/base/system/index.ts";

const REJOIN_EVERY_MS = 1_000;

type Open = (server: string) => Promise<NatsConnection>;

/**
 * A connection to each node of a cluster, so that the loss of one ends no term. A write must never
 * land on a store that was swapped meanwhile, and a swap stops every node. So none reconnects, and a
 * new connection counts only if an older one still answers after it was made.
 */
export class Nodes {
  /** Acts as the connection that is in use. */
  readonly connection: NatsConnection;
  private readonly ending = deferred();
  /** Resolves when the last connection has closed. */
  readonly closed: Promise<void> = this.ending.promise;
  /** The first is in use. */
  private readonly live: NatsConnection[] = [];
  private readonly missing = new Set<string>();
  private readonly timer: NodeJS.Timeout;
  private prepare: (connection: NatsConnection) => void = ignore;

  /** Resolves as soon as one of `servers` answers. */
  static async connect(servers: string[], open: Open): Promise<Nodes> {
    const opening = new Map(servers.map((server) => [server, open(server)]));
    const tries = [...opening].map(async ([server, opened]) => [server, await opened] as const);
    const [server, first] = await Promise.any(tries).catch(({ errors }: AggregateError) => {
      throw errors.find((error) => error instanceof BusError) ?? errors[0];
    });
    opening.delete(server);
    const nodes = new Nodes(server, first, open);
    for (const [other, opened] of opening) void nodes.join(other, opened);
    return nodes;
  }

  private constructor(server: string, first: NatsConnection, open: Open) {
    this.add(server, first);
    this.connection = new Proxy(first, {
      get: (_first: NatsConnection, name: keyof NatsConnection): unknown => {
        const [inUse = first] = this.live;
        const value = inUse[name];
        return typeof value === "function" ? value.bind(inUse) : value;
      },
    });
    this.timer = setInterval(() => {
      for (const lost of this.missing) void this.join(lost, open(lost));
    }, REJOIN_EVERY_MS).unref();
  }

  /** Uses the next node from now on. What is under way on the last one may still be answered. */
  rotate(): void {
    this.live.push(...this.live.splice(0, 1));
  }

  /** Runs `prepare` on each connection, also on those to come. */
  onEach(prepare: (connection: NatsConnection) => void): void {
    this.prepare = prepare;
    for (const connection of this.live) if (!connection.isClosed()) prepare(connection);
  }

  async close(): Promise<void> {
    await Promise.all(this.live.splice(0).map((connection) => connection.close()));
  }

  private async join(server: string, opening: Promise<NatsConnection>): Promise<void> {
    this.missing.delete(server);
    try {
      const connection = await opening;
      await Promise.any(this.live.map((older) => older.flush())).catch(() => connection.close());
      if (this.live.length === 0) await connection.close();
      this.add(server, connection);
    } catch {
      this.missing.add(server);
    }
  }

  private add(server: string, connection: NatsConnection): void {
    if (connection.isClosed()) return void this.missing.add(server);
    this.live.push(connection);
    void connection.closed().then(() => {
      if (this.live.includes(connection)) this.live.splice(this.live.indexOf(connection), 1);
      this.missing.add(server);
      if (this.live.length > 0) return;
      clearInterval(this.timer);
      this.ending.resolve();
    });
    this.prepare(connection);
  }
}
