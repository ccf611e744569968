import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { sumOver } from "../boards/index.ts";
import type { Measurements, Term } from "../term/index.ts";

const ROLES = ["active", "standby", "unavailable"];
const COMMIT_SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5];

/** Gauges of the shared state. Only the active relay has it, so on any other they are 0. */
const LEVELS: [name: string, help: string, read: (term: Term) => number][] = [
  ["servers_connected", "Servers with a connection", ({ connected }) => connected.size],
  ["servers_awaited", "Servers that a new store waits for", (term) => term.awaited().length],
  ["threads", "Threads in the shared space", ({ state }) => state.peers.size],
  ["claims", "Shared claims that are held", ({ state }) => state.claims.liveCount()],
  ["waiters", "Places on wait lists", ({ state }) => state.claims.waiters.size],
  ["backlog", "Messages that a server has yet to store", ({ state }) => state.undeliveredInAll()],
  ["projects", "Shared projects", ({ state }) => state.projects.size],
  [
    "projects_stopped",
    "Shared projects whose rules have failed",
    (term) => term.boards.steps.faults.size,
  ],
  [
    "open_tasks",
    "Open tasks of shared projects",
    ({ state }) => sumOver(state, (board) => board.memory.openCount),
  ],
  [
    "board_chars",
    "The room that boards take in memory",
    ({ state }) => sumOver(state, (board) => board.chars),
  ],
  [
    "board_tail_chars",
    "History that has yet to be archived",
    ({ state }) => sumOver(state, (board) => board.tailChars),
  ],
  [
    "history_tail_chars",
    "The history of claims that has yet to be archived",
    ({ state }) => state.history.tailChars,
  ],
];

/** Anyone who can reach the port may read these, so no label holds what a user chose. */
export class Metrics implements Measurements {
  private readonly registry = new Registry();
  readonly contentType: string = this.registry.contentType;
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

  served(op: string): void {
    this.requests.inc({ op });
  }

  committed(ms: number): void {
    this.commits.observe(ms / 1000);
  }

  ended(cause: string): void {
    this.endings.inc({ cause });
  }

  scrape(current: string, term: Term | undefined): Promise<string> {
    for (const role of ROLES) this.role.set({ role }, Number(role === current));
    for (const { gauge, read } of this.levels) gauge.set(term ? read(term) : 0);
    this.memory.set(process.memoryUsage.rss());
    return this.registry.metrics();
  }

  private named(name: string, help: string): { name: string; help: string; registers: Registry[] } {
    return { name: `bus_relay_${name}`, help, registers: [this.registry] };
  }
}
