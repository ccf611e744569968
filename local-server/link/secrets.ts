import * as z from "zod";
import {
  SECRETS_KEPT,
  type Secret,
  secret,
  type Welcome,
} from "../../packages/base/protocol/index.ts";
import type { Foundation } from "../base/index.ts";
import type { Store } from "../store/index.ts";
import { readCheckpoint } from "./checkpoint.ts";

export const HOME_ID = "home id";
const SECRETS = "secrets";

/** A database without a home id is new or a backup, and has no right to any name. */
export function readSecrets(store: Store): Secret[] {
  const home = store.readMeta(HOME_ID, z.string());
  if (home === undefined) return [];
  const secrets = store.readMeta(SECRETS, z.array(secret));
  if (secrets) return secrets;
  // In format 1 the id was all that a home showed, so that is its first secret.
  const { past, server } = readCheckpoint(store) ?? {};
  return past && server ? [{ space: past.space, server, secret: home }] : [];
}

/** How this home shows the relay that its name is its own. See `relay/auth/secrets.ts`. */
export class HomeSecrets {
  /** Tells this home from another that has a token for the same name. */
  readonly home: string;
  /** One for each name that it has had, the latest last. They tell this home from a copy of it. */
  all: Secret[];
  private readonly store: Store;

  constructor({ store, clock }: Foundation) {
    this.store = store;
    this.all = readSecrets(store);
    this.home = store.readMeta(HOME_ID, z.string()) ?? clock.randomId();
  }

  /** A new home's id must be on disk before the relay sees it. */
  start(): void {
    if (this.store.readMeta(HOME_ID, z.string()) !== undefined) return;
    this.set(this.all);
    this.store.commitNow();
  }

  /** Makes the name in `welcome` the latest. Its first secret is the home's id. */
  arriveAt({ space, server }: Welcome): void {
    const shown = this.all.find((one) => one.space === space && one.server === server);
    const others = this.all.filter((one) => one !== shown);
    this.set([...others, shown ?? { space, server, secret: this.home }].slice(-SECRETS_KEPT));
  }

  replaceLatest(fresh: string): void {
    const latest = this.all.at(-1);
    this.set(this.all.map((one) => (one === latest ? { ...one, secret: fresh } : one)));
  }

  /** A store that has missed some changes of secret would believe a home that still showed one. */
  drop(spent: string): void {
    const left = this.all.filter(({ secret }) => secret !== spent);
    if (left.length < this.all.length) this.set(left);
  }

  set(secrets: Secret[]): void {
    this.all = secrets;
    this.store.writeMeta(HOME_ID, this.home);
    this.store.writeMeta(SECRETS, secrets);
  }
}
