import {
  type ClaimChange,
  ClaimTable,
  holdingChange,
} from "../../packages/base/core/claims/index.ts";
import {
  assert,
  isJob,
  jobInviteOf,
  Multimap,
  pastLimit,
  serverOf,
} from "../../packages/base/core/index.ts";
import type { Peer } from "../../packages/base/protocol/index.ts";

// The relay's state is in memory, so each server has a quota of it, and cannot crowd out the rest.

/** Enough for 200,000 claims of the usual size. */
export const QUOTA_CHARS = 64 * 1024 * 1024;
const RECORD_CHARS = 256;
/** A glob is compared with every claim below it, so a server has room for only some 250. */
const GLOB_CHARS = QUOTA_CHARS / 256;

type Owned = NonNullable<ClaimChange["value"]> | Peer;

/** The shared claims, with how much room each server's records take. */
export class ClaimsWithQuotas extends ClaimTable {
  private readonly charsByServer = new Map<string, number>();
  /** The keys of each server's expired holdings, oldest first. */
  private readonly lapsedByServer = new Multimap<string, string>();

  override apply(change: ClaimChange): void {
    const { table, id, value } = change;
    const records =
      table === "holding" ? this.holdings : table === "waiter" ? this.waiters : this.wanted;
    this.recount(records.get(id), value);
    super.apply(change);
  }

  recount(old: Owned | undefined, fresh: Owned | null): void {
    if (old) this.count(old, -1);
    if (fresh) this.count(fresh, 1);
  }

  /** Refuses a server whose quota is full, once `txn` has dropped its expired holdings. */
  requireQuota(txn: { write(change: ClaimChange): void }, asker: string): void {
    const server = quotaOf(asker);
    while ((this.charsByServer.get(server) ?? 0) >= QUOTA_CHARS) {
      const [lapsed] = this.lapsedByServer.get(server);
      if (lapsed === undefined) {
        throw pastLimit(`what ${server} has claimed and joined`, QUOTA_CHARS, "characters");
      }
      txn.write(holdingChange(lapsed, null));
    }
  }

  private count(record: Owned, sign: 1 | -1): void {
    const [owner, chars] = measure(record);
    const server = quotaOf(serverOf(owner));
    tally(this.charsByServer, server, sign * (RECORD_CHARS + chars));
    if ("lapsed" in record && record.lapsed) {
      this.lapsedByServer[sign > 0 ? "add" : "delete"](server, record.key);
    }
  }
}

/** The jobs of one invite share a quota, or each run would bring a new one. */
function quotaOf(server: string): string {
  return isJob(server) ? jobInviteOf(server) : server;
}

/** Adds to the count of `server`, which takes no room while it is 0. */
export function tally(counts: Map<string, number>, server: string, more: number): void {
  const total = (counts.get(server) ?? 0) + more;
  assert(total >= 0, "no more is taken off a count than was added to it");
  if (total === 0) counts.delete(server);
  else counts.set(server, total);
}

function measure(record: Owned): [owner: string, chars: number] {
  if ("owner" in record) {
    const { owner, key, spelled, reason, extent } = record;
    const words = key.length + spelled.length + reason.length;
    return [owner, extent?.shape === "glob" ? GLOB_CHARS : words];
  }
  if ("claimant" in record) return [record.claimant, 0];
  return [record.address, record.description.length + record.roles.join().length];
}
