import type { Item } from "../packages/protocol/link.ts";
import type { PublicChange } from "../packages/protocol/records.ts";
import type { Cancel, Clock } from "../packages/system/clock.ts";
import type { Change } from "./records.ts";

export interface Reader {
  readonly server: string;
  pushJson(json: string): void;
}

const CHANGES_PER_PIECE = 500;

/**
 * Keeps each server's copy of the claims and peers up to date. Nothing that is promised rests on
 * that copy, so changes are coalesced, and for longer the more servers there are to write to.
 */
export class Fanout {
  readonly readers = new Set<Reader>();
  private readonly pending = new Map<string, { change: PublicChange; privateTo: string | null }>();
  private cancel: Cancel | undefined;

  constructor(private readonly clock: Clock) {}

  /** Takes committed changes. The server named in `privateTo` knows of them from its reply. */
  add(changes: Change[], privateTo: string | null): void {
    for (const stored of changes) {
      const change = asPublic(stored);
      if (!change) continue;
      const id = `${change.table} ${change.id}`;
      const earlier = this.pending.get(id);
      this.pending.set(id, {
        change,
        privateTo: earlier && earlier.privateTo !== privateTo ? null : privateTo,
      });
    }
    if (this.pending.size === 0) return;
    const delayMs = Math.min(1_000, Math.max(10, 2 * this.readers.size));
    this.cancel ??= this.clock.after(delayMs, () => this.flush());
  }

  flush(): void {
    this.stop();
    const groups = new Map<string | null, Item[]>();
    for (const { change, privateTo } of this.pending.values()) {
      const group = groups.get(privateTo) ?? [];
      group.push({ type: "change", change });
      groups.set(privateTo, group);
    }
    this.pending.clear();
    for (const [privateTo, items] of groups) {
      const readers = [...this.readers].filter(({ server }) => server !== privateTo);
      for (let start = 0; start < items.length && readers.length > 0; start += CHANGES_PER_PIECE) {
        const json = JSON.stringify(items.slice(start, start + CHANGES_PER_PIECE)).slice(1, -1);
        for (const reader of readers) reader.pushJson(json);
      }
    }
  }

  stop(): void {
    this.cancel?.();
    this.cancel = undefined;
  }
}

function asPublic(change: Change): PublicChange | undefined {
  if (change.table === "holding") return change.value?.lapsed ? { ...change, value: null } : change;
  return change.table === "waiter" || change.table === "peer" ? change : undefined;
}
