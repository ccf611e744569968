import { expect, onTestFinished } from "vitest";
import type { Task } from "../../packages/base/core/board/task.ts";
import { applyPatch, type LogEntry } from "../../packages/base/protocol/board-log.ts";
import { LINK_REQUESTS } from "../../packages/base/protocol/link-requests.ts";
import { DirectClient } from "../guards/direct.ts";
import { Cluster, type Shape } from "../simulator/world/cluster.ts";

// The relay's side of shared boards, in simulated time, driven by the link's requests themselves.

export const PROJECT = "AG@ann";

export const projectRecord = (lastNumber = 0, key = PROJECT) => ({
  table: "project",
  value: { key, name: null, paused: false, shared: true, cap: null, groupCaps: [], lastNumber },
});

export const taskOf = (number: number, more = {}): Task => ({
  ...{ number, revision: 1, state: "ready", kind: "task", priority: "medium" },
  ...{ title: `task ${number}`, createdAt: 1, updatedAt: 1, ...more },
});

export const asJson = (value: unknown) => JSON.parse(JSON.stringify(value));

export class Stage {
  constructor(readonly cluster: Cluster) {}

  static async open(shape: Partial<Shape> = {}, seed = 1) {
    const cluster = await Cluster.scripted({ servers: 0, slots: 1_024, ...shape }, seed);
    onTestFinished(() => expect(cluster.history.surprises).toEqual([]));
    return new Stage(cluster);
  }

  get term() {
    return this.cluster.active.relay.term;
  }

  get board() {
    const { state } = this.term;
    return state.board(state.projects.get(PROJECT).board);
  }

  /** The names of the segments in the store, whether or not a board has them. */
  get stored() {
    const { buckets, current } = this.cluster.nats.data;
    return [...buckets.get(current).segments.keys()].sort();
  }

  async connect(server: string, hello = {}, reconciles = true) {
    const client = new BoardClient(this, server);
    await client.connect(hello, reconciles);
    return client;
  }

  /** Lets time pass, in which `clients` stay connected. */
  async pass(ms: number, ...clients: BoardClient[]) {
    for (let left = ms; left > 0; left -= 5_000) {
      await this.cluster.scheduler.runFor(Math.min(left, 5_000));
      for (const client of clients) await client.ask({ op: "ping" });
    }
  }

  async untilActive() {
    await this.cluster.scheduler.runFor(10);
    await this.cluster.scheduler.runUntil(() => this.cluster.active?.relay.term !== undefined);
  }

  async restart(...clients: BoardClient[]) {
    this.cluster.relays[0].crash();
    this.cluster.relays[0].start();
    await this.untilActive();
    for (const client of clients) await client.connect();
  }
}

/** A server that keeps its copy in memory. */
export class BoardClient {
  link: DirectClient;
  epoch: string | null = null;
  entries: LogEntry[] = [];
  tasks = new Map<number, Task>();
  /** How often a verb was answered `missing`. */
  misses = 0;

  constructor(
    private readonly stage: Stage,
    readonly server: string,
  ) {}

  async connect(hello = {}, reconciles = true) {
    this.link?.session.close();
    this.link = await DirectClient.connect(this.stage.cluster, this.server, hello);
    const { items, session } = this.link;
    const isUp = () => session.closed || items.some(({ type }) => type === "synced");
    await this.stage.cluster.scheduler.runUntil(isUp);
    if (reconciles) await this.ask({ op: "reconciled" });
  }

  get mail() {
    return this.link.items.flatMap((item) => (item.type === "mail" ? [item.mail] : []));
  }

  get heads() {
    const changes = this.link.items.flatMap((item) => (item.type === "change" ? item.change : []));
    return changes.flatMap(({ table, value }) => (table === "head" ? [value] : []));
  }

  /** The reply, which must fit its schema. A refusal is thrown. */
  async ask(request) {
    const [answer] = await this.link.ask([request]);
    if (!answer) throw new Error("the connection ended");
    if (answer.type === "refusal") throw Object.assign(new Error(), answer.error);
    return LINK_REQUESTS[request.op].reply.parse(answer.value);
  }

  async upload(chunks, offer = {}, moved = {}) {
    const first = { project: PROJECT, origin: "origin", version: 0, healing: false, ...offer };
    const { project } = first;
    const begun = await this.ask({ op: "beginUpload", ...first });
    if (begun.result !== "ready") return begun;
    for (const chunk of chunks) {
      await this.ask({ op: "upload", project, tasks: [], records: [], events: [], ...chunk });
    }
    return this.ask({ op: "finishUpload", project, leases: [], waits: [], ...moved });
  }

  share(tasks: Task[] = [], offer = {}, moved = {}) {
    return this.upload([{ records: [projectRecord(tasks.length)], tasks }], offer, moved);
  }

  /** Catches up, and returns the copy's tasks. */
  async pull() {
    for (;;) {
      const [epoch, after] = [this.epoch, this.entries.length];
      const reply = await this.ask({ op: "log", project: PROJECT, epoch, after, fresh: false });
      if (reply.head.epoch !== epoch) {
        Object.assign(this, { epoch: reply.head.epoch, entries: [], tasks: new Map() });
      }
      for (const entry of reply.entries) this.apply(entry);
      if (this.entries.length === reply.head.seq) return this.tasks;
    }
  }

  async task(number: number) {
    return (await this.pull()).get(number);
  }

  request(thread: string | null, verb: string, input = {}, more = {}) {
    const caller = { thread, program: "bus", bare: false, capabilities: [], threads: ["t", "u"] };
    const named = "key" in input ? input : { project: PROJECT, ...input };
    return {
      op: "board",
      project: PROJECT,
      verb: `task.${verb}`,
      input: named,
      ...caller,
      ...more,
    };
  }

  /** Runs a verb, and gives the relay what it says is missing. */
  async run(thread: string | null, verb: string, input = {}, more = {}) {
    const extra = { absent: [], uniqueKeys: undefined };
    for (let round = 0; round < 10; round++) {
      const reply = await this.ask(this.request(thread, verb, input, { ...extra, ...more }));
      if (reply.result === "answered") return reply.value;
      this.misses++;
      await this.pull();
      const position = { epoch: this.epoch, seq: this.entries.length };
      const keyed = [...this.tasks.values()].filter(({ uniqueKey }) => uniqueKey);
      extra.uniqueKeys = { ...position, found: keyed };
      extra.absent.push(...reply.tasks.filter((number) => !this.tasks.has(number)));
      const tasks = reply.tasks.flatMap((number) => this.tasks.get(number) ?? []);
      await this.ask({ op: "recall", project: PROJECT, ...position, tasks });
    }
    throw new Error(`${verb} is still missing something`);
  }

  /** Adds tasks and finishes them, until the relay has archived what came before. */
  async churn(count = 20) {
    for (let i = 0; i < count; i++) {
      const { key } = await this.run("t", "add", { title: "churn" });
      await this.run("t", "move", { key, state: "cancelled" });
    }
    await this.stage.pass(100);
  }

  private apply(entry: LogEntry) {
    expect(entry.seq).toBe(this.entries.push(entry));
    for (const task of entry.tasks) this.tasks.set(task.number, task);
    for (const patch of entry.patches) {
      this.tasks.set(patch.number, applyPatch(this.tasks.get(patch.number), patch));
    }
  }
}
