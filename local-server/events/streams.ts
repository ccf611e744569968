import type { Foundation } from "../changes.ts";
import type { Settings } from "../settings.ts";
import type { Retention } from "./chunks.ts";
import { recordChange } from "./own-events.ts";
import { retentionOf } from "./retention.ts";
import { Stream } from "./stream.ts";

/** The two streams. Build it before the parts that listen to changes, so that a cause comes first. */
export class Streams {
  readonly events: Stream;
  readonly commands: Stream;

  constructor(base: Foundation, settings: Settings) {
    const retention = (): Retention => retentionOf(settings.get("keepEvents"));
    this.events = new Stream(base, "events", retention);
    this.commands = new Stream(base, "commands", retention);
    base.changes.on((change) => recordChange(this.events, change));
  }

  close(): void {
    this.events.close();
    this.commands.close();
  }
}
