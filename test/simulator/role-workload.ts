import type { Workload } from "./workload.ts";
import type { Cluster } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";

const ROLES = ["red", "blue"];
/** Two roll calls, after which a sender knows of every thread that has gone. */
const ROLL_CALLS_MS = 65_000;
export const OPEN_ASKS = { minutes: 0 };

/** Threads take roles, give them up, and send to them. */
export class RoleWorkload {
  constructor(
    private readonly cluster: Cluster,
    private readonly workload: Workload,
  ) {}

  start() {
    return this.everyoneTakes(() => this.cluster.scheduler.random.pick([["red"], ROLES]));
  }

  act(machine: Machine) {
    const { workload, cluster } = this;
    const { random } = cluster.scheduler;
    const thread = random.pick(cluster.shape.threads);
    if (random.chance(0.35)) return void machine.call(thread, "join", { role: random.some(ROLES) });
    const [op, field] = random.chance(0.7) ? ["question", "ask"] : ["done", "evidence"];
    const input = { to: [`role:${random.pick(ROLES)}`], ref: "lock:m", [field]: workload.text() };
    void workload.sendUntilSure(machine, thread, op, input);
  }

  /** With every role given up, no ask may still be waiting without its sender's knowledge. */
  async finish() {
    const { cluster } = this;
    await this.everyoneTakes(() => []);
    await cluster.scheduler.runFor(ROLL_CALLS_MS);
    for (const machine of this.machines) await cluster.ask(machine, null, "unanswered", OPEN_ASKS);
  }

  private everyoneTakes(roles: () => string[]) {
    const { cluster } = this;
    const joins = this.machines.flatMap((machine) =>
      cluster.shape.threads.map((thread) => machine.call(thread, "join", { role: roles() })),
    );
    return cluster.finish(Promise.all(joins));
  }

  private get machines() {
    return this.cluster.machines.slice(0, this.cluster.shape.servers);
  }
}
