import { messageOf } from "../../../packages/base/core/errors.ts";
import type { Log } from "../../../packages/base/system/log.ts";
import type { AdminRequest } from "../../../relay/admin/requests.ts";
import { History, type Input } from "../history.ts";
import { Machine } from "./machine.ts";
import { Nats } from "./nats.ts";
import { RelayHost, registryOf, tokenFor } from "./relay-host.ts";
import { Scheduler } from "./scheduler.ts";

export interface Shape {
  relays: number;
  servers: number;
  threads: string[];
  /** The size of the ring. */
  slots: number;
  batchBytes: number;
}

type Facts = Record<string, unknown>;

/** Relays, local servers and what lies between them, all in this process and in simulated time. */
export class Cluster {
  readonly history = new History();
  readonly nats: Nats;
  readonly relays: RelayHost[] = [];
  /** Those, and the relays of rehearsals. */
  readonly reachable: RelayHost[] = [];
  /** A twin, if there is one, is the last. */
  readonly machines: Machine[] = [];
  readonly jobs: Machine[] = [];
  /** The directory that the relays share. */
  readonly registry = registryOf();

  constructor(
    readonly scheduler: Scheduler,
    readonly shape: Shape,
  ) {
    this.nats = new Nats(scheduler, shape.slots);
    this.nats.renamed = () => {
      this.history.startsOver.push(scheduler.instant());
      for (const loss of this.history.losses) {
        loss.noticedAt = Math.min(loss.noticedAt, scheduler.now);
      }
    };
    for (let i = 1; i <= shape.relays; i++) {
      this.relays.push(new RelayHost(this, `relay${i}`, this.registry));
    }
    this.reachable.push(...this.relays);
    for (const name of "abcd".slice(0, shape.servers)) this.machines.push(new Machine(this, name));
  }

  /** A healthy cluster, for a test that scripts its own faults. */
  static async scripted(shape: Partial<Shape> = {}, seed = 1) {
    const usual = { relays: 1, servers: 2, threads: ["t", "u"], slots: 64, batchBytes: 1 << 19 };
    const cluster = new Cluster(new Scheduler(seed), { ...usual, ...shape });
    await cluster.start();
    return cluster;
  }

  /** Starts everything, and joins every thread to the shared space. */
  async start() {
    for (const host of [...this.relays, ...this.machines]) host.start();
    await this.scheduler.runFor(100);
    await this.finish(Promise.all(this.machines.map((machine) => this.enrol(machine))));
  }

  connect(machine: Machine, takeOver = false) {
    const { history, scheduler, relays, machines } = this;
    const { server } = machine;
    for (const namesake of takeOver ? machines.filter((one) => one.server === server) : []) {
      history.displaced.push({ machine: namesake, at: scheduler.instant() });
    }
    const url = relays.map((relay) => relay.url).join();
    return machine.call(null, "connect", { url, token: tokenFor(server), take_over: takeOver });
  }

  async enrol(machine: Machine, takeOver = false) {
    await this.connect(machine, takeOver);
    const join = (thread: string) => machine.call(thread, "join", { description: "works" });
    await Promise.all(this.shape.threads.map(join));
  }

  /** A second home, with a token for the same name as `machine`. */
  addTwin({ name, server, uplink }: Machine) {
    const twin = new Machine(this, `${name}2`, server);
    twin.uplink.version = uplink.version;
    this.machines.push(twin);
    twin.start();
    return twin;
  }

  /** A machine that is made from an image of `original`, and not yet started. */
  addCopy(original: Machine) {
    const copy = new Machine(this, `${original.name}2`, original.server);
    copy.copy(original);
    this.machines.push(copy);
    return copy;
  }

  get active() {
    return this.relays.find(({ process, relay }) => process.alive && relay.role === "active");
  }

  /** An operator's request to the active relay. Resolves when it is answered, or that relay is gone. */
  async admin(request: AdminRequest) {
    const { active, scheduler } = this;
    const asked = active?.relay.backend?.askActive(JSON.stringify(request)).catch(messageOf);
    await Promise.race([asked, scheduler.sleep(5_000)]);
  }

  /** Starts NATS again on a backup, or on nothing. */
  loseStore(backup?: Nats["data"]) {
    this.nats.restartOn(backup);
    const [at, backupAt] = [this.scheduler.instant(), backup?.copiedAt ?? 0];
    this.history.losses.push({ at, noticedAt: backup ? Infinity : at, backupAt });
  }

  /** Lets time pass until `work` is done. */
  async finish<T>(work: Promise<T>) {
    let done = false;
    const end = () => {
      done = true;
    };
    work.then(end, end);
    await this.scheduler.runUntil(() => done);
    return work;
  }

  /** Makes a call, and lets time pass until it ends. */
  ask(machine: Machine, thread: string | null, op: string, input?: Input) {
    return this.finish(machine.call(thread, op, input));
  }

  /** A log that goes to the trace, and notes the lines that only a bug can cause. */
  logFor(name: string, isBug: (facts: Facts, level: string) => boolean): Log {
    const write = (level: string) => (facts: Facts, message: string) => {
      const line = () => `${message} ${JSON.stringify(facts)}`;
      if (this.scheduler.trace) this.scheduler.note(name, line());
      if (isBug(facts, level)) this.history.surprises.push(`${name}: ${line()}`);
    };
    return { info: write("info"), warn: write("warn"), error: write("error") };
  }

  close() {
    for (const { process, disk } of [...this.machines, ...this.jobs]) {
      // A test that has failed may go on calling, and the disk will be another cluster's.
      if (process) process.alive = false;
      disk.giveBack();
    }
  }
}
