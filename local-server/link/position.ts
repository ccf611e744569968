import { z } from "zod";
import {
  FORMER_STORES,
  SECRETS_KEPT,
  type Secret,
  secret,
  type Welcome,
} from "../../packages/base/protocol/link.ts";
import type { RelayState } from "../../packages/base/protocol/operations/server.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Store } from "../store/store.ts";
import { RelayClock } from "./relay-clock.ts";

const POSITION = "position";
export const HOME_ID = "home id";

const SECRETS = "secrets";

const past = z.object({
  space: z.string(),
  term: z.string(),
  /** The relay's URLs at the time. */
  urls: z.string().default(""),
  formerStores: z.array(z.string()),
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

/** A database without a home id is new or a backup, and has no right to any name. */
export function readSecrets(store: Store): Secret[] {
  const home = store.readMeta(HOME_ID, z.string());
  if (home === undefined) return [];
  const secrets = store.readMeta(SECRETS, z.array(secret));
  if (secrets) return secrets;
  // In format 1 the id was all that a home showed, so that is its first secret.
  const { past, server } = store.readMeta(POSITION, stored) ?? {};
  return past && server ? [{ space: past.space, server, secret: home }] : [];
}

/** Who this server is to the relay, and how far it has followed it. */
export class Position {
  /** Fires with each new state of the link. */
  readonly linkChanged = new Emitter<RelayState>();
  /** Tells this home from another that has a token for the same name. */
  readonly home: string;
  /** One for each name that it has had, the latest last. They tell this home from a copy of it. */
  secrets: Secret[];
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
    this.secrets = readSecrets(store);
    const home = store.readMeta(HOME_ID, z.string());
    this.home = home ?? clock.randomId();
    if (home === undefined) {
      store.writeMeta(HOME_ID, this.home);
      this.setSecrets([]);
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
    this.linkChanged.on((state) => {
      this.relayClock.connected = state === "connected";
    });
  }

  /**
   * A connection has begun. The last store was replaced if another now answers in its place. If
   * this server was pointed elsewhere, it may well be in use.
   */
  arriveAt({ space, server, store, term }: Welcome, batch: number, relayUrls: string[]): void {
    const { past: old, store: last } = this;
    const urls = relayUrls.join();
    const replaced = old?.urls === urls && last !== null ? [last] : [];
    const left = old?.space === space ? [...old.formerStores, ...replaced] : [];
    const formerStores = left.filter((id) => id !== store).slice(-FORMER_STORES);
    this.past = { space, term, urls, formerStores };
    this.store = store;
    this.batch = batch;
    const shown = this.secrets.find((one) => one.space === space && one.server === server);
    const others = this.secrets.filter((one) => one !== shown);
    this.setSecrets(
      [...others, shown ?? { space, server, secret: this.home }].slice(-SECRETS_KEPT),
    );
    this.save();
  }

  /** Replaces the secret of the name in use. With its batch, a store that has lost it is found out. */
  roll(fresh: string): void {
    const current = this.secrets.at(-1);
    this.setSecrets(this.secrets.map((one) => (one === current ? { ...one, secret: fresh } : one)));
    this.save();
  }

  setSecrets(secrets: Secret[]): void {
    this.secrets = secrets;
    this.disk.writeMeta(SECRETS, secrets);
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
