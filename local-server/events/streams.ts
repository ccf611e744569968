import type { ClockSteps } from "../base/clock-steps.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Settings } from "../base/settings.ts";
import type { Retention } from "./chunks.ts";
import { DeadLetters } from "./dead-letters.ts";
import { Groups } from "./groups.ts";
import { Latest } from "./latest.ts";
import { retentionOf } from "./retention.ts";
import { Stream } from "./stream.ts";

/** The two streams, and what rests on them. */
export class Streams {
  readonly events: Stream;
  readonly commands: Stream;
  readonly latest: Latest;
  readonly deadLetters: DeadLetters;
  readonly groups: Groups;

  constructor(base: Foundation, settings: Settings, clockSteps: ClockSteps) {
    const retention = (): Retention => retentionOf(settings.get("keepEvents"));
    this.events = new Stream(base, "events", retention);
    this.commands = new Stream(
      base,
      "commands",
      retention,
      () => this.groups.furthestBehind("commands")?.oldestNeeded() ?? Number.POSITIVE_INFINITY,
    );
    this.latest = new Latest(base.store);
    this.deadLetters = new DeadLetters(base, this.events);
    this.groups = new Groups(base, this, this.deadLetters, clockSteps);
  }

  close(): void {
    this.groups.close();
    this.events.close();
    this.commands.close();
  }
}
