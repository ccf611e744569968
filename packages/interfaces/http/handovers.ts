import { MINUTE } from "../../base/core/index.ts";
import type { Handover } from "../../base/protocol/index.ts";
import type { Clock } from "../../base/system/index.ts";

const CONFIRM_MS = MINUTE;

interface Unconfirmed {
  /** The id of the key that took it. */
  reader: string;
  handover: Handover;
  cancelTimeout(): void;
}

/** Handovers that wait for their readers to confirm them. */
export class Handovers {
  private readonly byId = new Map<string, Unconfirmed>();
  /** By reader: the last one that was given back for being late. */
  private readonly late = new Map<string, string>();

  constructor(private readonly clock: Pick<Clock, "after">) {}

  keep(reader: string, handover: Handover): string {
    const id = crypto.randomUUID();
    const cancelTimeout = this.clock.after(CONFIRM_MS, () => {
      handover.abandoned();
      // Messages may be confirmed late, or a slow reader would get the same ones for ever.
      if (!handover.pending) return void this.byId.delete(id);
      this.byId.delete(this.late.get(reader) ?? "");
      this.late.set(reader, id);
    });
    this.byId.set(id, { reader, handover, cancelTimeout });
    return id;
  }

  /** The caller must end it. */
  take(reader: string, id: string): Handover | undefined {
    const kept = this.byId.get(id);
    if (kept?.reader !== reader) return undefined;
    kept.cancelTimeout();
    this.byId.delete(id);
    return kept.handover;
  }

  abandonAll(): void {
    for (const [id, { reader }] of this.byId) this.take(reader, id)?.abandoned();
  }
}
