import type { Call, ClockSteps, Foundation, Settings } from "../base/index.ts";
import type { Mailbox } from "../messages/index.ts";
import { DeadLetters } from "./dead-letters.ts";
import { Groups } from "./groups.ts";
import { Latest } from "./latest.ts";
import { Stream } from "./stream.ts";
import type { Retention } from "./stream-table.ts";

const DEFAULT_ENTRIES = 1_000_000;
const MOST_CHARS = 256 * 1024 * 1024;

/** What the handlers of this part need. */
export interface StreamNeeds extends Foundation {
  streams: Streams;
  mailbox: Mailbox;
}
export type StreamCall = Call<StreamNeeds>;

/** The two streams, and what rests on them. */
export class Streams {
  readonly events: Stream;
  readonly commands: Stream;
  readonly latest: Latest;
  readonly deadLetters: DeadLetters;
  readonly groups: Groups;

  constructor(base: Foundation, settings: Settings, clockSteps: ClockSteps) {
    const retention = (): Retention => ({
      entries: Number(settings.get("keepEvents") ?? DEFAULT_ENTRIES),
      chars: MOST_CHARS,
    });
    this.events = new Stream(base, "events", retention);
    this.commands = new Stream(base, "commands", retention);
    this.latest = new Latest(base.store);
    this.deadLetters = new DeadLetters(base, this.events);
    const { events, commands, deadLetters } = this;
    this.groups = new Groups(base, { events, commands }, deadLetters, clockSteps);
    commands.neededFrom = (): number =>
      this.groups.furthestBehind("commands")?.oldestNeeded() ?? Number.POSITIVE_INFINITY;
  }

  close(): void {
    this.groups.close();
    this.events.close();
    this.commands.close();
  }
}
