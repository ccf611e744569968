import { z } from "zod";
import { FORMER_STORES, type Welcome } from "../../packages/protocol/link.ts";
import type { Foundation } from "../changes.ts";
import type { Store } from "../store/store.ts";
import { RelayClock } from "./relay-clock.ts";

const POSITION = "position";
export const HOME_ID = "home id";

const past = z.object({ space: z.string(), term: z.string(), formerStores: z.array(z.string()) });

const stored = z.object({
  server: z.string().nullable(),
  store: z.string().nullable(),
  past: past.nullable().default(null),
  resentTo: z.string().nullable(),
  batch: z.number(),
  token: z.number(),
  heardAt: z.number().nullable(),
  clockOffset: z.number(),
});

/** Who this server is to the relay, and how far it has followed it. */
export class Position {
  /** Tells this home from another that has a token for the same name. */
  readonly home: string;
  server: string | null;
  store: string | null;
  /** What lets a relay tell that its store is an old copy. */
  past: z.infer<typeof past> | null;
  /** The last store that is known to have every message of ours that is still undelivered. */
  resentTo: string | null;
  batch: number;
  /** The greatest token seen. */
  token: number;
  heardAt: number | null;
  readonly relayClock: RelayClock;
  private readonly disk: Store;

  constructor({ store, clock }: Foundation) {
    this.disk = store;
    const home = store.readMeta(HOME_ID, z.string());
    this.home = home ?? clock.randomId();
    if (home === undefined) {
      store.writeMeta(HOME_ID, this.home);
      store.commitNow();
    }
    const last = store.readMeta(POSITION, stored);
    this.server = last?.server ?? null;
    this.store = last?.store ?? null;
    this.past = last?.past ?? null;
    this.resentTo = last?.resentTo ?? null;
    this.batch = last?.batch ?? 0;
    this.token = last?.token ?? 0;
    this.heardAt = last?.heardAt ?? null;
    this.relayClock = new RelayClock(clock, last?.clockOffset ?? 0);
  }

  /** A connection has begun. A store of the same space that it leaves behind was replaced. */
  arriveAt({ space, store, term }: Welcome, batch: number): void {
    const { past: old, store: last } = this;
    const left = old?.space === space && last !== null ? [...old.formerStores, last] : [];
    const formerStores = left.filter((id) => id !== store).slice(-FORMER_STORES);
    this.past = { space, term, formerStores };
    this.store = store;
    this.batch = batch;
    this.save();
  }

  noteToken(token: number): void {
    this.token = Math.max(this.token, token);
    this.save();
  }

  save(): void {
    this.disk.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { server, store, past, resentTo, batch, token, heardAt } = this;
    const clockOffset = this.relayClock.offset();
    const position: z.infer<typeof stored> = {
      server,
      store,
      past,
      resentTo,
      batch,
      token,
      heardAt,
      clockOffset,
    };
    this.disk.writeMeta(POSITION, position);
  };
}
