import { hash } from "node:crypto";
import { holdingChange } from "../packages/core/claims/records.ts";
import { evict } from "../packages/core/claims/rules.ts";
import { serverOf, threadOf } from "../packages/core/names.ts";
import type { Transaction } from "./transaction.ts";

// When another home takes over a server's name, the threads of the last one may still count on
// their claims, and may have namesakes on the new one. So those claims pass to `T@S~home`, an owner
// that no token can name, until they expire or their home comes back.

const MARK = "~";

export function isFormerHome(server: string): boolean {
  return server.includes(MARK);
}

/** The name in the token of `owner`'s home, whether or not that home still has the name. */
export function tokenNameOf(owner: string): string {
  return serverOf(owner).split(MARK, 1).join();
}

export function changeHome(txn: Transaction, server: string, from: string, to: string): void {
  // The last home cannot hear of a grant, and its waits must not pass for those of the new one.
  const waiting = [...txn.state.claims.waitersByOwner.keys()].filter(
    (owner) => serverOf(owner) === server,
  );
  txn.decide((step) => evict(step, waiting, "left", () => false));

  const aside = (home: string): string => `${server}${MARK}${hash("sha256", home).slice(0, 8)}`;
  const moves = new Map([
    [server, aside(from)],
    [aside(to), server],
  ]);
  for (const holding of [...txn.state.claims.holdings.values()]) {
    const next = moves.get(serverOf(holding.owner));
    if (next === undefined) continue;
    txn.write(
      holdingChange(holding.key, { ...holding, owner: `${threadOf(holding.owner)}@${next}` }),
    );
  }
}
