import type { Clock } from "../../../packages/base/system/clock.ts";
import { Emitter } from "../../../packages/base/system/emitter.ts";
import type { Scheduler } from "./scheduler.ts";

const EPOCH = Date.UTC(2030, 0, 1);

/** How wrong a computer's clock is. It outlives the processes that read it. */
export interface Skew {
  offsetMs: number;
  rate: number;
}

/** One life of a program. Nothing of it runs while it is frozen, or ever again once it is killed. */
export class Process {
  alive = true;
  readonly clock: Clock;
  /** Tells whether its sockets were closed, as they are unless the whole computer went. */
  readonly exited = new Emitter<"killed" | "vanished">();
  private held: (() => void)[] | undefined;
  private fuse: { steps: number; blow(): void } | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    skew: Skew,
    boot = { at: 0 },
  ) {
    const bornAt = scheduler.now;
    this.clock = {
      wall: () => Math.floor(EPOCH + skew.offsetMs + scheduler.now * skew.rate),
      steady: () => (scheduler.now - bornAt) * skew.rate,
      uptime: () => (scheduler.now - boot.at) * skew.rate,
      bootId: () => String(boot.at),
      after: (ms, run) => this.after(Math.max(1, ms) / skew.rate, run),
      soon: (run) => void this.after(0, run),
      random: () => scheduler.random.next(),
      randomId: () => scheduler.random.id(),
      randomBytes: (length) => scheduler.entropy.bytes(length),
    };
  }

  get frozen() {
    return this.held !== undefined;
  }

  after(ms: number, run: () => void) {
    let wanted = true;
    const cancel = this.scheduler.after(ms, () => this.step(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }

  /** Handles one timer or one piece of input. */
  step(run: () => void) {
    if (!this.alive) return;
    if (this.fuse && this.fuse.steps-- === 0) this.fuse.blow();
    if (this.held) this.held.push(run);
    else if (this.alive) run();
  }

  /** Calls `blow` once `steps` more steps have run, so a fault can land between any two. */
  afterSteps(steps: number, blow: () => void) {
    this.fuse = { steps, blow };
  }

  defuse() {
    this.fuse = undefined;
  }

  freeze() {
    this.held ??= [];
  }

  thaw() {
    const held = this.held ?? [];
    this.held = undefined;
    for (const run of held) this.after(0, run);
  }

  kill(how: "killed" | "vanished") {
    if (!this.alive) return;
    this.alive = false;
    this.held = undefined;
    this.fuse = undefined;
    this.exited.emit(how);
  }
}
