import { type CallRecord, codeOf, type Input, isUnknown, resultOf } from "./history.ts";
import { grantIn, numberOf } from "./task-names.ts";
import type { Cluster } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";

/** Written plainly, it means the project wherever that lives at the time. */
export const AG = { project: "AG" };
export const SCHEDULE = { ...AG, name: "often" };
const TTLS = ["1s", "2s", "5s", "20s", "30m", "30m"];

type Action = (machine: Machine, thread: string) => unknown;

/** What the threads do on a board. They go on using leases that they have lost, as a slow worker does. */
export class BoardWorkload {
  private readonly actions: Action[];
  private texts = 0;
  private lastNumber = 1;

  constructor(private readonly cluster: Cluster) {
    const { add, next, take, heartbeat, done, fail, release, pass, comment, unwait } = this;
    this.actions = [
      ...[add, add, add, next, next, next, done, done, done, done],
      ...this.random.some([take, take, heartbeat, fail, release, pass, pass, comment, unwait]),
      ...(this.random.chance(0.25) ? [this.unshare] : []),
    ];
  }

  /** The project may move with a lease and a wait, and the first faults may strike while it does. */
  async start() {
    const { cluster, random } = this;
    const machine = random.pick(cluster.machines);
    await cluster.ask(machine, null, "task.project.add", AG);
    for (const action of [this.add, this.add, ...random.some([this.add, this.next, this.next])]) {
      await cluster.finish(Promise.resolve(action(machine, random.pick(cluster.shape.threads))));
    }
    if (random.chance(0.3)) {
      const timing = { cron: "*/4 * * * * *", skip_if_open: true };
      const task = { title: "scheduled", backoff: "1s" };
      await cluster.ask(machine, "t", "task.schedule.add", { ...SCHEDULE, ...timing, ...task });
    }
    const shared = machine.call(null, "task.share", AG);
    if (random.chance(0.7)) await cluster.finish(shared);
  }

  act({ machine, thread }: { machine: Machine; thread: string }) {
    void this.random.pick(this.actions)(machine, thread);
  }

  private readonly add: Action = async (machine, thread) => {
    const { random } = this;
    const call = await this.change(machine, thread, "task.add", {
      ...AG,
      title: this.text("job"),
      attempts: 2,
      backoff: "1s",
      ...(random.chance(0.3) && { blocked_by: [this.anyKey()] }),
      ...(random.chance(0.3) && { unique_key: `unique${random.below(3)}` }),
    });
    if (resultOf(call)) this.lastNumber = Math.max(this.lastNumber, numberOf(resultOf(call).key));
  };

  private readonly next: Action = (machine, thread) => {
    const { random } = this;
    const wait = random.chance(0.4) && { wait: true, max_wait: random.pick(["4s", "2h"]) };
    return machine.call(thread, "task.next", { ...AG, ttl: random.pick(TTLS), ...wait });
  };

  private readonly unwait: Action = (machine, thread) => machine.call(thread, "task.unwait", AG);

  private readonly take: Action = (machine, thread) => {
    const { random } = this;
    const key = (random.chance(0.5) && this.leaseOf(machine, thread)?.key) || this.anyKey();
    return machine.call(thread, "task.take", { key, ttl: random.pick(TTLS) });
  };

  private readonly heartbeat: Action = (machine, thread) => {
    const lease = this.leaseOf(machine, thread);
    return lease && machine.call(thread, "heartbeat", { resource: `task:${lease.key}` });
  };

  private readonly done: Action = (machine, thread) =>
    this.end(machine, thread, "task.done", {
      result: this.text("result"),
      ...(this.random.chance(0.25) && { next: true }),
    });

  private readonly fail: Action = (machine, thread) =>
    this.end(machine, thread, "task.fail", { reason: "broke" });

  private readonly release: Action = (machine, thread) =>
    this.end(machine, thread, "task.release", {});

  private readonly pass: Action = (machine, thread) => {
    const { random, cluster } = this;
    const to = `${random.pick(cluster.shape.threads)}@${random.pick(cluster.machines).server}`;
    return this.end(machine, thread, "task.pass", { to, done: "m0", next: "the rest" });
  };

  /** An old task may have left the relay's memory, and is then recalled. */
  private readonly comment: Action = (machine, thread) =>
    this.change(machine, thread, "task.comment", { key: this.anyKey(), text: "seen" });

  /** Makes the project local, and mostly shares it again. */
  private readonly unshare: Action = async (machine) => {
    const { random, cluster } = this;
    // A second home is switched off for good, and would take the project with it.
    if (machine.name !== machine.server || random.chance(0.6)) return;
    await machine.call(null, "task.unshare", AG);
    await cluster.scheduler.sleep(random.pick([0, 100, 2_000]));
    if (random.chance(0.85)) await machine.call(null, "task.share", AG);
  };

  private end(machine: Machine, thread: string, op: string, more: Input) {
    const lease = this.leaseOf(machine, thread);
    if (!lease) return this.next(machine, thread);
    const { key, token } = lease;
    return this.change(machine, thread, op, {
      key,
      ...(this.random.chance(0.75) && { token }),
      ...more,
    });
  }

  /** Half have an idempotency key, and are repeated under it while their outcome is not known. */
  private change(machine: Machine, thread: string, op: string, input: Input) {
    const { random, cluster } = this;
    if (random.chance(0.5)) return machine.call(thread, op, input);
    const keyed = { ...input, idempotency_key: this.text("key") };
    const attempt = async (left: number): Promise<CallRecord> => {
      const call = await machine.call(thread, op, keyed);
      if (left === 0 || !(isUnknown(call) || codeOf(call) === "unavailable")) return call;
      await cluster.scheduler.sleep(random.pick([0, 100, 2_000]));
      return attempt(left - 1);
    };
    return attempt(2);
  }

  /** One of the last leases that the thread has heard of. */
  private leaseOf(machine: Machine, thread: string) {
    const { calls, stored } = this.cluster.history;
    const answered = calls
      .filter((call) => call.machine === machine && call.thread === thread)
      .map((call) => ({ at: call.end, lease: resultOf(call)?.claimed }));
    const granted = stored
      .filter((one) => one.machine === machine && one.message.recipient === thread)
      .map(({ at, message }) => ({ at, lease: grantIn(message) }));
    const heard = [...answered, ...granted].filter(({ lease }) => lease);
    const latest = heard.sort((a, b) => a.at - b.at).slice(-this.random.pick([1, 1, 3]));
    if (latest.length === 0) return undefined;
    const { key, token } = this.random.pick(latest).lease;
    return { key: `AG-${numberOf(key)}`, token };
  }

  private anyKey() {
    return `AG-${1 + this.random.below(this.lastNumber)}`;
  }

  private text(kind: string) {
    return `${kind}${++this.texts}`;
  }

  private get random() {
    return this.cluster.scheduler.random;
  }
}
