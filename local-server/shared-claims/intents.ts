import * as z from "zod";
import {
  durationOf,
  type Holding,
  type Request,
  type Waiter,
} from "../../packages/base/core/claims/index.ts";
import { waiter } from "../../packages/base/protocol/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Checkpoint } from "../link/index.ts";
import { type Store, Table } from "../store/index.ts";

/** Tokens are about the relay's time in microseconds, so this is ten seconds of them. */
const TOKENS_AHEAD = 10_000_000;

const intent = waiter.omit({ ticket: true }).extend({
  /** The relay's answer is expected to have a token or ticket above this, and up to `lastToken`. */
  seenToken: z.number(),
  lastToken: z.number(),
});
/** It expires when the holding that it asks for could, at the soonest. */
export type Intent = z.infer<typeof intent>;

type Named = Pick<Request, "owner" | "key">;

/**
 * The shared claims that have been asked for, and whose answers are not on disk yet. An intent is
 * synced while its request is on the way, so that the answer need not wait for a second sync. If the
 * server dies before that, it finds the intent again: the claim is then in doubt, until reconciling.
 */
export class Intents {
  /** Fires when one is added or dropped. */
  readonly changed = new Emitter<Named>();
  private readonly rows: Table<Intent>;
  /** Those that an earlier run of this server left. */
  readonly inDoubt: Set<Intent>;
  private readonly unsynced = new Set<Intent>();

  constructor(
    private readonly store: Store,
    private readonly checkpoint: Checkpoint,
  ) {
    this.rows = new Table<Intent>(store, "intents", intent, ["owner", "key"]);
    this.inDoubt = new Set(this.rows.values());
    // A thread may have been shown any of their tokens, so no later store may give those again.
    for (const { lastToken } of this.inDoubt) {
      checkpoint.token = Math.max(checkpoint.token, lastToken);
    }
  }

  all(): Intent[] {
    return this.rows.values();
  }

  get({ owner, key }: Named): Intent | undefined {
    return this.rows.get(owner, key);
  }

  add({ key, spelled, extent, owner, reason, ttlMs }: Request): void {
    const { relayClock, token: seenToken } = this.checkpoint;
    const joinedAt = Math.floor(relayClock.earliest());
    const expiresAt = joinedAt + ttlMs;
    const lastToken = Math.max(seenToken, Math.ceil(relayClock.now()) * 1000) + TOKENS_AHEAD;
    this.rows.set({
      key,
      spelled,
      extent,
      owner,
      reason,
      ttlMs,
      joinedAt,
      expiresAt,
      seenToken,
      lastToken,
    });
    // Its expiry means nothing without the relay's clock.
    this.checkpoint.save();
    this.changed.emit({ owner, key });
  }

  /** The answer was a wait. Its intent now stands for the grant, which may be shorter. */
  awaitGrant({ owner, key, ttlMs }: Waiter): void {
    const asked = this.rows.get(owner, key);
    if (!asked) return;
    const expiresAt = asked.joinedAt + durationOf({ ttlMs, pickup: true });
    if (expiresAt >= asked.expiresAt) return;
    const shorter = { ...asked, expiresAt };
    this.rows.set(shorter);
    this.unsynced.add(shorter);
    this.store.afterCommit(() => this.unsynced.delete(shorter));
  }

  /** Returns whether it was in doubt. */
  drop({ owner, key }: Named): boolean {
    const dropped = this.rows.get(owner, key);
    if (!dropped) return false;
    this.rows.delete(owner, key);
    this.changed.emit(dropped);
    return this.inDoubt.delete(dropped);
  }

  doubtAbout(claim: Named): Intent | undefined {
    const found = this.get(claim);
    return found && this.inDoubt.has(found) ? found : undefined;
  }

  /** Whether every guarantee about `claim` would rest on an intent, were the server to die now. */
  covers(claim: Holding | Waiter): boolean {
    const found = this.get(claim);
    if (!found || this.unsynced.has(found) || !answers(claim, found)) return false;
    return numberOf(claim) <= found.lastToken && claim.expiresAt >= found.expiresAt;
  }
}

/** Whether a claim of the intent's owner and key came of it, and not of an earlier request. */
export function answers(claim: Holding | Waiter, { seenToken }: Intent): boolean {
  return numberOf(claim) > seenToken;
}

/** Tokens and tickets come from one counter, so this names one claim. */
function numberOf(claim: Holding | Waiter): number {
  return "token" in claim ? claim.token : claim.ticket;
}
