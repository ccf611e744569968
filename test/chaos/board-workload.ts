import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../packages/base/core/errors.ts";
import { Random } from "../simulator/world/random.ts";
import type { ServerProcess } from "../support/server.ts";
import { succeed } from "../support/world.ts";
import { BoardClient, type Held } from "./board-client.ts";
import type { Recorder } from "./client.ts";

/** Each server has one worker for each. */
const TTLS_MS = [1_000, 3_000, 8_000];
const PAUSE_MS = 100;

/** By task: a worker that sleeps through its lease, and submits once the task is leased again. */
type Sleepers = Map<string, () => Promise<unknown>>;

/** On each server a planner adds tasks to one shared project, and workers do them. */
export class BoardWorkload {
  private readonly planners: BoardClient[];
  private readonly workers: Worker[];
  private readonly random: Random;
  private planning: Promise<unknown> = Promise.resolve();
  private working: Promise<unknown> = Promise.resolve();
  private phase: "planning" | "draining" | "over" = "planning";

  constructor(
    private readonly servers: ServerProcess[],
    private readonly recorder: Recorder,
    seed: number,
  ) {
    const clientOn = (server: ServerProcess, name: string) =>
      new BoardClient(name, server, recorder, () => this.phase === "over");
    this.random = new Random(~seed);
    this.planners = servers.map((server) => clientOn(server, "planner"));
    const sleepers: Sleepers = new Map();
    this.workers = servers.flatMap((server) =>
      TTLS_MS.map(
        (ttlMs, i) => new Worker(clientOn(server, `w${i}`), ttlMs, this.random, sleepers),
      ),
    );
  }

  async start() {
    const { machine } = this.servers[0];
    await succeed(machine.bus("task", "project", "add", "CH"));
    await succeed(machine.bus("task", "share", "CH"));
    this.planning = Promise.all(this.planners.map((planner) => this.plan(planner)));
    const repeat = async (work: () => Promise<void>) => {
      while (this.phase !== "over") await work();
    };
    this.working = Promise.all(
      this.workers.flatMap((worker) => [
        repeat(() => worker.work()),
        repeat(() => worker.listen()),
      ]),
    );
  }

  /** Lets the workers finish what is open, and then reads every copy. */
  async finish(patienceMs: number) {
    this.phase = "draining";
    const patience = AbortSignal.timeout(patienceMs);
    await Promise.race([this.planning, sleep(patienceMs, undefined, { ref: false })]);
    while (!patience.aborted && (await this.planners[0].look()) !== false) await sleep(PAUSE_MS);
    this.phase = "over";
    await Promise.all([this.planning, this.working]);
    for (const planner of this.planners) {
      await planner.readCopy().catch((error) => {
        const what = `${planner.inbox.address} could not read its copy: ${messageOf(error)}`;
        this.recorder.history.push({ type: "stall", guarantee: "No task lost", what });
      });
    }
  }

  private async plan(planner: BoardClient) {
    while (this.phase === "planning") {
      await planner.add();
      if (this.random.chance(1 / 4)) await planner.look();
      await sleep(this.random.below(2 * PAUSE_MS));
    }
  }
}

class Worker {
  /** The tasks that its waits have brought. */
  private readonly granted: string[] = [];
  private held: Held | undefined;

  constructor(
    private readonly client: BoardClient,
    private readonly ttlMs: number,
    private readonly random: Random,
    private readonly sleepers: Sleepers,
  ) {}

  async listen() {
    for (const { news, key } of await this.client.inbox.receive()) {
      if (news === "GRANTED") this.granted.push(key);
    }
  }

  async work() {
    const { client, random, ttlMs } = this;
    const held = this.held ?? (await this.lease());
    this.held = undefined;
    if (!held) return sleep(random.below(2 * PAUSE_MS));
    await this.wakeSleeper(held);
    if (ttlMs === TTLS_MS[0] && random.chance(1 / 10)) {
      this.sleepers.set(held.key, () => client.submit("done", held));
      return;
    }
    // Long work spans faults, and some outlasts its lease.
    await sleep(random.below(random.chance(1 / 20) ? ttlMs + 1_000 : PAUSE_MS));
    if (random.chance(1 / 4)) await client.heartbeat(held);
    const verb = random.chance(1 / 10) ? random.pick(["release", "fail"] as const) : "done";
    this.held = await client.submit(verb, held, random.chance(1 / 2));
  }

  private async wakeSleeper({ key }: Held) {
    const submit = this.sleepers.get(key);
    this.sleepers.delete(key);
    await submit?.();
  }

  private lease() {
    const key = this.granted.shift();
    if (key) return this.client.lease(this.ttlMs, { key });
    const wait = this.random.chance(1 / 20) ? { wait: true, max_wait: "1s" } : {};
    return this.client.lease(this.ttlMs, wait);
  }
}
