import * as z from "zod";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "./foundation.ts";

const BOOT = "boot";
/** Less than this is the error of reading two clocks. */
const SMALLEST_STEP_MS = 250;

const boot = z.object({ id: z.string().nullable(), at: z.number() });

/**
 * Tells a step of the wall clock from time that has passed. The wall clock less the uptime is when
 * the machine booted, and only a step moves that: a sleep does not, nor a stopped server.
 */
export class ClockSteps {
  /** Fires with the size of a step. Whoever keeps a deadline moves it along. */
  readonly stepped = new Emitter<number>();
  private bootedAt: number;
  private isSaved: boolean;

  /** After a reboot the stored time of boot says nothing, so a step in between goes unseen. */
  constructor(private readonly base: Foundation) {
    const { store, clock } = base;
    const last = store.readMeta(BOOT, boot);
    const sameBoot = last?.id && last.id === clock.bootId() ? last : undefined;
    this.bootedAt = sameBoot?.at ?? clock.wall() - clock.uptime();
    this.isSaved = sameBoot !== undefined;
  }

  /** The wall clock. If that has stepped, `stepped` fires first, so listen before anyone asks. */
  now(): number {
    const now = this.base.clock.wall();
    const stepMs = Math.round(now - this.base.clock.uptime() - this.bootedAt);
    if (Math.abs(stepMs) < SMALLEST_STEP_MS) return now;
    this.bootedAt += stepMs;
    this.isSaved = false;
    this.stepped.emit(stepMs);
    return now;
  }

  /** Stores the time of boot. Call it with each stored deadline, so a later start sees any step since. */
  save(): void {
    if (this.isSaved) return;
    const { store, clock } = this.base;
    store.writeMeta(BOOT, { id: clock.bootId(), at: this.bootedAt });
    this.isSaved = true;
  }
}
