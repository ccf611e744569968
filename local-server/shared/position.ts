import { z } from "zod";
import type { Foundation } from "../changes.ts";
import type { Store } from "../store/store.ts";
import { RelayClock } from "./relay-clock.ts";

const POSITION = "position";
export const HOME_ID = "home id";

const stored = z.object({
  server: z.string().nullable(),
  store: z.string().nullable(),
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
    this.resentTo = last?.resentTo ?? null;
    this.batch = last?.batch ?? 0;
    this.token = last?.token ?? 0;
    this.heardAt = last?.heardAt ?? null;
    this.relayClock = new RelayClock(clock, last?.clockOffset ?? 0);
  }

  save(): void {
    this.disk.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const { server, store, resentTo, batch, token, heardAt } = this;
    const clockOffset = this.relayClock.offset();
    const position: z.infer<typeof stored> = {
      server,
      store,
      resentTo,
      batch,
      token,
      heardAt,
      clockOffset,
    };
    this.disk.writeMeta(POSITION, position);
  };
}
