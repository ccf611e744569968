import { holdingChange } from "../../packages/base/core/claims/records.ts";
import { evict } from "../../packages/base/core/claims/rules.ts";
import { serverOf, threadOf } from "../../packages/base/core/names.ts";
import type { Transaction } from "./transaction.ts";

// When another home takes over a server's name, the threads of the last one may still count on
// their claims, and may have namesakes on the new one. So those claims pass to `T@S~ID`, an owner
// that no token can name, until they expire.

const MARK = "~";

export function isFormerHome(server: string): boolean {
  return server.includes(MARK);
}

/** The name in the token of `owner`'s home, whether or not that home still has the name. */
export function tokenNameOf(owner: string): string {
  return serverOf(owner).split(MARK, 1).join();
}

export function setClaimsAside(txn: Transaction, server: string): void {
  // The last home cannot hear of a grant, and its waits must not pass for those of the new one.
  const waiting = [...txn.state.claims.waitersByOwner.keys()].filter(
    (owner) => serverOf(owner) === server,
  );
  txn.decide((step) => evict(step, waiting, "left", () => false));

  const aside = `${server}${MARK}${txn.now.toString(36)}`;
  for (const holding of [...txn.state.claims.holdings.values()]) {
    if (serverOf(holding.owner) !== server) continue;
    const owner = `${threadOf(holding.owner)}@${aside}`;
    txn.write(holdingChange(holding.key, { ...holding, owner }));
  }
}
