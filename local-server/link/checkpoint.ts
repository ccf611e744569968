import * as z from "zod";
import { formatDuration, timestamp } from "../../packages/base/core/index.ts";
import { FORMER_STORES, type Welcome } from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Store } from "../store/index.ts";
import { RelayClock } from "./relay-clock.ts";

const KEY = "position";
/** The id of no store. */
const ELSEWHERE = "elsewhere";

/** Where this server last connected, and the stores that it has seen replaced there. */
const past = z.object({
  space: z.string(),
  term: z.string(),
  /** The relay's URLs at the time. */
  urls: z.string().default(""),
  formerStores: z.array(z.string()),
  /** The URLs of that relay's standbys. */
  standbys: z.array(z.string()).default([]),
});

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

export function readCheckpoint(store: Store): z.infer<typeof stored> | undefined {
  return store.readMeta(KEY, stored);
}

/** What this server remembers of the relay. A relay that has less was put back from an old copy. */
export class Checkpoint {
  /** This server's name: the one in the last token that the relay accepted. */
  server: string | null = null;
  store: string | null = null;
  past: z.infer<typeof past> | null = null;
  /** The last store that is known to have every message of ours that is still undelivered. */
  resentTo: string | null = null;
  batch = 0;
  /** The greatest fencing token seen. */
  token = 0;
  heardAt: number | null = null;
  readonly relayClock: RelayClock;

  constructor(private readonly base: Foundation) {
    const { clockOffset = 0, ...last } = readCheckpoint(base.store) ?? {};
    Object.assign(this, last);
    this.relayClock = new RelayClock(base.clock, clockOffset);
  }

  /**
   * A connection has begun. The last store was replaced if another now answers at the same URLs. If
   * this server was pointed elsewhere, that store may well be in use.
   */
  arriveAt({ space, store, term }: Welcome, batch: number, relayUrls: string[]): void {
    const { past: old, store: last } = this;
    const urls = relayUrls.join();
    const replaced = old?.urls === urls && last !== null ? [last] : [];
    const left = old?.space === space ? [...old.formerStores, ...replaced] : [];
    const formerStores = left.filter((id) => id !== store).slice(-FORMER_STORES);
    // A relay on a copy of the files has the same store id, and what went there is not here.
    if (old && old.urls !== urls && this.resentTo === store) this.resentTo = ELSEWHERE;
    this.past = { space, term, urls, formerStores, standbys: this.standbysOf(relayUrls) };
    this.store = store;
    this.batch = batch;
    this.save();
  }

  standbysOf(relayUrls: string[]): string[] {
    return this.past?.urls === relayUrls.join() ? this.past.standbys : [];
  }

  /** The relay in use may itself have been a standby, and be known only as one. */
  noteStandbys(urls: string[], inUse: string): void {
    if (this.past) this.past.standbys = [inUse, ...urls];
    this.save();
  }

  noteToken(token: number): void {
    this.token = Math.max(this.token, token);
    this.save();
  }

  /** Ends a sentence about the relay being away, with how old `subject` is. */
  age(subject: string): string {
    const { heardAt, base } = this;
    if (heardAt === null) return "and has never been heard from";
    const age = formatDuration(base.clock.wall() - heardAt);
    return `so ${subject} ${age} old (as of ${timestamp(heardAt)})`;
  }

  save(): void {
    this.base.store.beforeCommit(this.write);
  }

  private readonly write = (): void => {
    const clockOffset = this.relayClock.offset();
    this.base.store.writeMeta(KEY, stored.parse({ ...this, clockOffset }));
  };
}
