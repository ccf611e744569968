import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../simulator/world/random.ts";
import type { ServerProcess } from "../support/server.ts";
import { Client, CREW, Recorder, type Terms } from "./client.ts";
import { type Notice, now } from "./history.ts";
import { ENDINGS, makeClone, PATH_KEYS } from "./paths.ts";

const THREADS_PER_SERVER = 12;
/** The rest never join, so they have only pull requests to claim, and no mail. */
const JOINED_PER_SERVER = 9;
const PULL_REQUESTS = Array.from({ length: 12 }, (_, i) => `pr:acme/api#${i + 1}`);
const LOCKS = Array.from({ length: 6 }, (_, i) => `lock:k${i}`);
const KEYS = [...PULL_REQUESTS, ...LOCKS, ...PATH_KEYS];

/** Threads that contend for a few names, in both scopes, and write to each other. */
export class Workload {
  readonly recorder = new Recorder();
  /** Past this many operations the threads slow down, which bounds the history's size. */
  quota = Infinity;
  private readonly agents: Agent[];
  private acting: Promise<unknown> = Promise.resolve();
  private listening: Promise<unknown> = Promise.resolve();
  private phase: "acting" | "draining" | "over" = "acting";

  constructor(servers: ServerProcess[], seed: number) {
    const seeds = new Random(seed);
    for (const { machine } of servers) makeClone(machine);
    this.agents = servers.flatMap((server) =>
      Array.from({ length: THREADS_PER_SERVER }, (_, i) => {
        const client = new Client(`t${i}`, server, this.recorder);
        const random = new Random(seeds.below(2 ** 31));
        return new Agent(client, i < JOINED_PER_SERVER, random, () => this.phase === "over");
      }),
    );
  }

  async start() {
    const peers = this.agents.filter(({ joins }) => joins).map(({ client }) => client);
    await Promise.all(peers.map((client) => client.join()));
    const addresses = peers.flatMap(({ address }, i) =>
      i % 4 ? address : [address, `role:${CREW}`],
    );
    const repeat = (work: (agent: Agent) => Promise<void>, again: () => boolean) =>
      Promise.all(
        this.agents.map(async (agent) => {
          while (again()) await work(agent);
        }),
      );
    this.acting = repeat(
      async (agent) => {
        await agent.act(addresses);
        if (this.recorder.answered > this.quota) await sleep(50);
      },
      () => this.phase === "acting",
    );
    this.listening = repeat(
      (agent) => agent.listen(),
      () => this.phase !== "over",
    );
  }

  /** Lets every thread finish and every message arrive. What does not in time is a stall. */
  async finish(patienceMs: number) {
    this.phase = "draining";
    const patience = AbortSignal.timeout(patienceMs);
    const isOwed = () => [...this.recorder.unmatched.values()].includes("sent");
    while (!patience.aborted && (this.agents.some(({ awaits }) => awaits) || isOwed())) {
      await sleep(50);
    }
    for (const { awaits, client } of this.agents) {
      if (!awaits) continue;
      const what = `${client.address} never got ${awaits.what}`;
      this.recorder.history.push({ type: "stall", guarantee: awaits.guarantee, what });
    }
    this.phase = "over";
    await this.listening;
    await this.acting;
  }
}

class Agent {
  /** What it is owed, while it is in the middle of something. */
  awaits: { guarantee: string; what: string } | undefined;
  private steps = 0;
  private notices: Notice[] = [];
  private readonly heard = new EventEmitter();

  constructor(
    readonly client: Client,
    readonly joins: boolean,
    private readonly random: Random,
    private readonly isOver: () => boolean,
  ) {}

  async listen() {
    const notices = await this.client.receive();
    this.notices.push(...notices);
    this.heard.emit("something");
  }

  async act(addresses: string[]) {
    const { random, client } = this;
    const id = `${client.address}/${++this.steps}`;
    const lock = {
      key: random.pick(this.joins ? KEYS : PULL_REQUESTS),
      ending: random.pick(ENDINGS),
      shared: !random.chance(1 / 6),
    };
    const choice = random.below(this.joins ? 10 : 8);
    this.awaits = { guarantee: "In turn", what: `to the end of ${id}` };
    if (choice < 5) {
      await this.attempt({ attempt: id, ...lock, ttlMs: random.pick([1, 3, 8]) * 1e3 });
    } else if (choice < 8) await client.lease(lock);
    // The same send after rc 69 must not deliver twice.
    else await this.until(client.send.bind(client, id, random.pick(addresses)), "unavailable");
    this.awaits = undefined;
  }

  private async attempt(terms: Terms) {
    const { random, client } = this;
    const began = Math.floor(now());
    this.notices = [];
    let result = await client.claim(
      terms,
      random.chance(1 / 2) ? random.pick([1, 10]) * 1e3 : undefined,
    );
    if (result === "busy" || result === "barred" || result === "refused") return;
    // It was promised that it holds nothing, so it does not release. It only looks.
    if (result === "unavailable") {
      await this.until(() => client.lease(terms), "unavailable", "unknown");
      return void (await client.lease(terms));
    }
    if (result === "waiting" && !random.chance(1 / 10)) {
      const news = await this.told(terms, began, "In turn");
      if (news === "GRANTED") result = await client.claim(terms);
    }
    if (result === "held" && terms.ttlMs === 1e3 && random.chance(1 / 300)) {
      await this.told(terms, began, "Told", "GRANTED");
    } else if (result === "held") {
      if (random.chance(1 / 3)) await client.heartbeat(terms);
      if (random.chance(1 / 3)) await client.lease(terms);
      await sleep(random.chance(1 / 200) ? 500 : random.below(4));
    }
    await this.until(() => client.release(terms), "unknown");
  }

  private async told(terms: Terms, since: number, guarantee: string, except?: Notice["news"]) {
    const outer = this.awaits;
    this.awaits = { guarantee, what: `word of how ${terms.attempt} ended on ${terms.key}` };
    const isNews = ({ key, shared, at, news }: Notice) =>
      key === terms.key && shared === terms.shared && at >= since && news !== except;
    while (!this.notices.some(isNews) && !this.isOver()) await once(this.heard, "something");
    this.awaits = outer;
    return this.notices.find(isNews)?.news;
  }

  private async until(call: () => Promise<string>, ...again: string[]) {
    while (again.includes(await call()) && !this.isOver());
  }
}
