import type { Holding } from "../../packages/base/core/claims/records.ts";
import { overrule } from "../../packages/base/core/claims/rules.ts";
import type { Services } from "../services.ts";

/**
 * Other servers know nothing of a local claim, so the relay may give one of them the same name.
 * The local claim then gives way, as soon as this server hears of that.
 */
export function overruleLocalClaims({ claims, shared, work }: Services): void {
  // A board's task is its home's alone, whatever others mean by that name.
  const givesWay = ({ key }: Holding): boolean => !work.board.projects.leasedAs(key);
  const follow = (winner: Holding): void => {
    if (!claims.table.holdersOf(winner).some(givesWay)) return;
    claims.decide((step) => overrule(step, winner, givesWay));
  };
  shared.mirror.changed.on(({ change }) => {
    if (!change) for (const holding of shared.mirror.table.holdings.values()) follow(holding);
    else if (change.table === "holding" && change.value) follow(change.value);
  });
}
