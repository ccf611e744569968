import type { Item } from "../../packages/base/protocol/link.ts";
import type { PublicChange } from "../../packages/base/protocol/records.ts";
import type { Cancel, Clock } from "../../packages/base/system/clock.ts";
import type { Change } from "../state/records.ts";
import type { Transaction } from "../state/transaction.ts";

export interface Reader {
  readonly server: string;
  pushJson(json: string): void;
}

type Committed = Pick<Transaction, "changes" | "privateTo">;

const CHANGES_PER_PIECE = 500;

/**
 * Keeps each server's copy of the claims and peers up to date. Nothing that is promised rests on
 * that copy, so changes are coalesced, and for longer the more servers there are to write to.
 */
export class Fanout {
  readonly readers = new Set<Reader>();
  private committed: Committed[] = [];
  private cancel: Cancel | undefined;

  constructor(private readonly clock: Clock) {}

  add({ changes, privateTo }: Committed): void {
    if (changes.length === 0) return;
    this.committed.push({ changes, privateTo });
    const delayMs = Math.min(1_000, Math.max(10, 2 * this.readers.size));
    this.cancel ??= this.clock.after(delayMs, () => this.flush());
  }

  flush(): void {
    this.stop();
    for (const [privateTo, items] of coalesce(this.committed.splice(0))) {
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

/** The last change to each record, by the server that knows of it from its replies, if one does. */
function coalesce(committed: Committed[]): Map<string | null, Item[]> {
  const latest = new Map<string, { change: PublicChange; privateTo: string | null }>();
  for (const { changes, privateTo } of committed) {
    for (const change of changes.map(asPublic)) {
      if (!change) continue;
      const id = `${change.table} ${change.id}`;
      const earlier = latest.get(id);
      latest.set(id, {
        change,
        privateTo: earlier && earlier.privateTo !== privateTo ? null : privateTo,
      });
    }
  }
  const groups = new Map<string | null, Item[]>();
  for (const { change, privateTo } of latest.values()) {
    const group = groups.get(privateTo) ?? [];
    group.push({ type: "change", change });
    groups.set(privateTo, group);
  }
  return groups;
}

function asPublic(change: Change): PublicChange | undefined {
  if (change.table === "holding") return change.value?.lapsed ? { ...change, value: null } : change;
  return change.table === "waiter" || change.table === "peer" ? change : undefined;
}
