import { type ClaimChange, holdingChange } from "../../packages/base/core/claims/records.ts";
import { ClaimTable } from "../../packages/base/core/claims/table.ts";
import { pastLimit } from "../../packages/base/core/limits.ts";
import { Multimap } from "../../packages/base/core/multimap.ts";
import { serverOf } from "../../packages/base/core/names.ts";
import type { Peer } from "../../packages/base/protocol/records.ts";
import type { Transaction } from "./transaction.ts";

// The relay's state is in memory, so each server has a share of it, and cannot crowd out the rest.

/** Enough for 200,000 claims of the usual size. */
export const SHARE_CHARS = 64 * 1024 * 1024;
const RECORD_CHARS = 256;
/** A server confirms mail as it stores it, and others may send it less than this meanwhile. */
export const UNCONFIRMED_MAIL = 50_000;

type Owned = NonNullable<ClaimChange["value"]> | Peer;

/** The shared claims, with how much room each server's records take. */
export class SharedClaims extends ClaimTable {
  readonly charsByServer = new Map<string, number>();
  /** The keys of each server's expired holdings, oldest first. */
  readonly lapsedByServer = new Multimap<string, string>();

  override apply(change: ClaimChange): void {
    const { table, id, value } = change;
    const records =
      table === "holding" ? this.holdings : table === "waiter" ? this.waiters : this.wanted;
    this.count(records.get(id), -1);
    this.count(value, 1);
    super.apply(change);
  }

  count(record: Owned | null | undefined, sign: 1 | -1): void {
    if (!record) return;
    const [owner, chars] = measure(record);
    const server = serverOf(owner);
    const total = (this.charsByServer.get(server) ?? 0) + sign * (RECORD_CHARS + chars);
    if (total === 0) this.charsByServer.delete(server);
    else this.charsByServer.set(server, total);
    if ("lapsed" in record && record.lapsed) {
      this.lapsedByServer[sign > 0 ? "add" : "delete"](server, record.key);
    }
  }
}

function measure(record: Owned): [owner: string, chars: number] {
  if ("owner" in record) {
    return [record.owner, record.key.length + record.spelled.length + record.reason.length];
  }
  return "address" in record ? [record.address, record.description.length] : [record.claimant, 0];
}

/** Refuses a server whose share is full, once its expired claims have been forgotten. */
export function requireShare(txn: Transaction, server: string): void {
  const { charsByServer, lapsedByServer } = txn.state.claims;
  while ((charsByServer.get(server) ?? 0) >= SHARE_CHARS) {
    const [lapsed] = lapsedByServer.get(server);
    if (lapsed === undefined) {
      throw pastLimit(`what ${server} has claimed and joined`, SHARE_CHARS, "characters");
    }
    txn.write(holdingChange(lapsed, null));
  }
}

/** Each send, and each claim that ends, leaves mail for its own server. */
export function requireMailConfirmed({ state }: Transaction, server: string): void {
  if (state.mailboxes.get(server).size >= UNCONFIRMED_MAIL) {
    throw pastLimit(`the mail that ${server} has yet to store`, UNCONFIRMED_MAIL, "items");
  }
}
