import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Farewell } from "../../packages/base/protocol/link.ts";
import type { LinkOp } from "../../packages/base/protocol/link-requests.ts";
import type { Relay } from "../relay.ts";
import type { Term } from "../term/term.ts";
import type { Meter } from "./meter.ts";
import { awaitedBy, backlogOf } from "./roster.ts";

const ROLES = ["active", "standby", "unavailable"];
const COMMIT_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5];

/** Gauges of the shared state. Only the active relay has it, so on any other they are 0. */
const LEVELS: [name: string, help: string, read: (term: Term) => number][] = [
  ["servers_connected", "Servers with a connection", ({ sessions }) => sessions.size],
  ["servers_awaited", "Servers that a new store waits for", (term) => awaitedBy(term).length],
  ["threads", "Threads in the shared space", ({ state }) => state.peers.size],
  ["claims", "Shared claims that are held", ({ state }) => state.claims.liveCount()],
  ["waiters", "Places on wait lists", ({ state }) => state.claims.waiters.size],
  ["backlog", "Messages that a server has yet to store", ({ state }) => backlogOf(state)],
];

/** Anyone who can reach the port may read these, so no label holds what a user chose. */
export class Metrics implements Meter {
  private readonly registry = new Registry();
  readonly contentType: string = this.registry.contentType;
  /** Requests since the last scrape. A labelled counter is too slow to touch for each. */
  private readonly unscraped = new Map<LinkOp, number>();
  private readonly requests = new Counter({
    ...this.named("requests_total", "Requests from servers"),
    labelNames: ["op"],
  });
  private readonly endings = new Counter({
    ...this.named("connections_ended_total", "Connections that the relay ended or refused"),
    labelNames: ["cause"],
  });
  private readonly commits = new Histogram({
    ...this.named("commit_seconds", "Time for the store to acknowledge one commit"),
    buckets: COMMIT_SECONDS,
  });
  private readonly role = new Gauge({
    ...this.named("role", "1 for the role that this relay has"),
    labelNames: ["role"],
  });
  private readonly memory = new Gauge(this.named("resident_bytes", "The relay's memory"));
  private readonly levels = LEVELS.map(([name, help, read]) => ({
    gauge: new Gauge(this.named(name, help)),
    read,
  }));

  served(op: LinkOp): void {
    this.unscraped.set(op, (this.unscraped.get(op) ?? 0) + 1);
  }

  committed(ms: number): void {
    this.commits.observe(ms / 1000);
  }

  ended(cause: Farewell["cause"]): void {
    this.endings.inc({ cause });
  }

  scrape(relay: Relay): Promise<string> {
    const term = relay.serving();
    for (const [op, count] of this.unscraped) this.requests.inc({ op }, count);
    this.unscraped.clear();
    for (const role of ROLES) this.role.set({ role }, Number(role === relay.role));
    for (const { gauge, read } of this.levels) gauge.set(typeof term === "string" ? 0 : read(term));
    this.memory.set(process.memoryUsage.rss());
    return this.registry.metrics();
  }

  private named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `bus_relay_${name}`, help, registers: [this.registry] };
  }
}
