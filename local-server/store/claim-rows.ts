import * as z from "zod";
import {
  type ClaimChange,
  type Holding,
  holdingChange,
  type Waiter,
  waiterChange,
} from "../../packages/base/core/claims/index.ts";
import { holding, waiter } from "../../packages/base/protocol/index.ts";
import type { Store } from "./store.ts";
import { Table } from "./table.ts";

/** A holder was told that `claimant` wants its claim. */
const told = z.object({
  id: z.string(),
  token: z.number(),
  claimant: z.string(),
  queued: z.boolean(),
});

/** The rows behind one `ClaimTable`. The views `claims` and `waiters` show all three sets of them. */
export class ClaimRows {
  private readonly holdings: Table<Holding>;
  private readonly waiters: Table<Waiter>;
  /** Only for local claims: the relay keeps these for shared ones. */
  private readonly told: Table<z.infer<typeof told>> | undefined;

  /** `own` are the shared claims of this server's threads, and `mirrored` those of other servers. */
  constructor(store: Store, which: "local" | "own" | "mirrored") {
    this.holdings = new Table<Holding>(store, `${which}_holdings`, holding, ["key"]);
    this.waiters = new Table<Waiter>(store, `${which}_waiters`, waiter, ["ticket"]);
    if (which === "local") this.told = new Table(store, "told_claimants", told, ["id"]);
  }

  /** The changes that make an empty `ClaimTable` what is stored. */
  *load(): Generator<ClaimChange> {
    for (const value of this.holdings.values()) yield holdingChange(value.key, value);
    for (const value of this.waiters.values()) yield waiterChange(value.ticket, value);
    for (const { id, ...value } of this.told?.values() ?? []) yield { table: "wanted", id, value };
  }

  apply({ table, id, value }: ClaimChange): void {
    if (table === "holding") {
      if (value) this.holdings.set(value);
      else this.holdings.delete(id);
    } else if (table === "waiter") {
      if (value) this.waiters.set(value);
      else this.waiters.delete(id);
    } else if (value) this.told?.set({ id, ...value });
    else this.told?.delete(id);
  }

  clear(): void {
    this.holdings.clear();
    this.waiters.clear();
  }
}
