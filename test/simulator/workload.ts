import { type CallRecord, codeOf, type Input, resultOf } from "./history.ts";
import { PATHS } from "./world/clone.ts";
import type { Cluster } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";

/** Each is its own key. A bare PR or branch overlaps the other two, which do not overlap each other. */
const RESOURCE_SETS = [
  ["lock:a"],
  ["lock:a", "lock:b"],
  ["pr:o/r#7"],
  ["pr:7", "pr:o/r#7", "pr:o/s#7"],
  ["branch:main", "branch:o/r:main", "branch:o/s:main"],
  Object.keys(PATHS),
];
/** A thread that never joins, and claims pull requests with no flag. */
const OUTSIDER = "v";
const TTLS = ["1s", "2s", "5s", "20s", "30m"];
const MAX_WAITS = ["1s", "4s", "2h", "2h"];

type Action = (machine: Machine, thread: string) => unknown;

/** What the threads do. A thread does not wait for one call to end before it makes the next. */
export class Workload {
  readonly resources: string[];
  private readonly actions: Action[];
  private readonly localOdds: number;
  private texts = 0;
  private last: { machine: Machine; thread: string; resource: string; shared: boolean } | undefined;

  constructor(private readonly cluster: Cluster) {
    const { random } = this;
    this.resources = random.pick(RESOURCE_SETS);
    this.localOdds = random.pick([0, 0.15, 0.4]);
    const { claim, release, heartbeat, lease, force, send, read, depart } = this;
    this.actions = [
      ...[claim, claim, claim, release, release],
      ...random.some([heartbeat, lease, force, depart, claim]),
      ...random.pick([[], [send, read], [send, send, send, send, read, read]]),
    ];
  }

  /** Often the same thread as last time, since races within one thread are the tightest. */
  nextActor() {
    const { random } = this;
    if (!this.last || random.chance(0.65)) {
      const resource = random.pick(this.resources);
      const isOutsider = resource.startsWith("pr:") && random.chance(0.35);
      this.last = {
        machine: random.pick(this.cluster.machines),
        thread: isOutsider ? OUTSIDER : random.pick(this.cluster.shape.threads),
        resource,
        shared: isOutsider || !random.chance(this.localOdds),
      };
    }
    return this.last;
  }

  act({ machine, thread }: { machine: Machine; thread: string }) {
    this.random.pick(this.actions)(machine, thread);
  }

  /** Takes what is waiting for `thread`, and answers the questions among it. */
  readonly read = async (machine: Machine, thread: string) => {
    const { process } = machine;
    const call = await machine.call(thread, "recv");
    const { handover } = call;
    if (!handover) return;
    const abandons = this.cluster.history.settledAt === Infinity && this.random.chance(0.1);
    process.after(this.random.between(0, 3), async () => {
      if (abandons) return handover.abandoned();
      call.confirmed = await handover.written().then(
        () => true,
        () => false,
      );
      for (const { kind, seq } of call.confirmed ? resultOf(call) : []) {
        if (kind === "question") {
          this.sendUntilSure(machine, thread, "ack", { ack_of: String(seq), answer: this.text() });
        }
      }
    });
  };

  private readonly claim: Action = async (machine, thread) => {
    const { random } = this;
    const wait = random.chance(0.5) && { wait: true, max_wait: random.pick(MAX_WAITS) };
    const input = { reason: "work", ttl: random.pick(TTLS), ...wait };
    const call = await this.onResource(machine, thread, "claim", input);
    const { resource, shared } = call.input;
    // It hears of a grant before that is on the disk.
    if (shared && resultOf(call)?.result === "waiting" && random.chance(0.5)) {
      machine.call(thread, "watch", { resource, shared, wait: "2s" });
    }
  };

  private readonly release: Action = (machine, thread) =>
    this.onResource(machine, thread, "release");

  private readonly heartbeat: Action = (machine, thread) =>
    this.onResource(machine, thread, "heartbeat");

  private readonly lease: Action = (machine, thread) => this.onResource(machine, thread, "lease");

  private readonly force: Action = (machine, thread) =>
    this.onResource(machine, thread, "release", this.random.chance(0.4) && FORCE);

  /** Leaves or is archived, and comes back. */
  private readonly depart: Action = (machine, thread) => {
    const { random } = this;
    if (random.chance(0.5)) return;
    if (random.chance(0.5)) machine.call(thread, "leave");
    else machine.call(null, "thread.archive", { thread });
    this.cluster.scheduler.after(random.pick([0, 2, 300]), async () => {
      await machine.call(null, "thread.add", { thread });
      if (thread !== OUTSIDER) await machine.call(thread, "join", { description: "is back" });
    });
  };

  private readonly send: Action = (machine, thread) => {
    if (thread === OUTSIDER) return;
    const { random, cluster } = this;
    const address = () =>
      `${random.pick(cluster.shape.threads)}@${random.pick(cluster.machines).server}`;
    const common = {
      to: random.chance(0.25) ? [address(), address()] : [address()],
      ref: "lock:m",
    };
    if (random.chance(0.5)) {
      this.sendUntilSure(machine, thread, "question", { ...common, ask: this.text() });
    } else this.sendUntilSure(machine, thread, "done", { ...common, evidence: this.text() });
  };

  /** Runs the same command again after rc 69, as its message invites, or sometimes gives up. */
  async sendUntilSure(machine: Machine, thread: string, op: string, input: Input) {
    const call: CallRecord = await machine.call(thread, op, input);
    if (codeOf(call) === "unavailable" && this.random.chance(0.8)) {
      this.cluster.scheduler.after(this.random.pick([0, 100, 2_000]), () =>
        this.sendUntilSure(machine, thread, op, input),
      );
    }
  }

  private onResource(machine: Machine, thread: string, op: string, more?: Input | false) {
    const { resource = "", shared = true } = this.last ?? {};
    // The checks must know the scope. A second home may have no relay, and a verb other than claim
    // may find a local claim.
    const isPlain =
      shared &&
      resource.startsWith("pr:") &&
      machine.name === machine.server &&
      (op === "claim" || (thread === OUTSIDER && op !== "lease"));
    const input = { resource, shared, local: !shared, ...more };
    return machine.call(thread, op, input, isPlain ? { resource, ...more } : input);
  }

  /** Tells one message from every other. */
  text() {
    return `m${++this.texts}`;
  }

  private get random() {
    return this.cluster.scheduler.random;
  }
}

export const FORCE = { force: true, reason: "stuck" };
