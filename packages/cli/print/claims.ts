import { formatAddress } from "../../core/names.ts";
import type {
  ClaimResult,
  ClaimRow,
  claimOperations,
  HeartbeatResult,
  LeaseResult,
  ReleaseResult,
} from "../../protocol/operations/claims.ts";
import { orElse, type PrintersFor } from "./printer.ts";

function scope(shared: boolean): string {
  return shared ? " (shared)" : "";
}

function renewal({ result, resource, shared, claim }: ClaimResult | HeartbeatResult): string {
  return result === "held"
    ? `held ${resource}${scope(shared)} until ${claim?.expires}`
    : `contended ${resource}`;
}

function claim(answer: ClaimResult): string[] {
  const { result, blocker, position, taken_from } = answer;
  const inTheWay = `${blocker?.address} ${blocker?.reason} expires ${blocker?.expires}`;
  if (result === "busy") return [`busy ${inTheWay}`];
  if (result === "waiting") return [`waiting ${position} for ${inTheWay}`];
  const taken =
    taken_from === undefined
      ? []
      : [`  taken from ${taken_from}, whose claim had expired — it was told.`];
  return [renewal(answer), ...taken];
}

function release({ result, resource, shared, forced_from, granted_to }: ReleaseResult): string[] {
  const forced = forced_from === null ? "" : ` (forced; ${forced_from} was told)`;
  return [
    result === "left"
      ? `left the ${shared ? "shared " : ""}wait list for ${resource}`
      : `released ${resource}${scope(shared)}${forced}`,
    ...granted_to.map((owner) => `  granted to ${owner}, first on its wait list — it was told.`),
  ];
}

function claimLines(row: ClaimRow): string[] {
  const name = row.resource === row.key ? row.key : `${row.resource} = ${row.key}`;
  const states = {
    held: `held until ${row.expires_ts}`,
    expired: `EXPIRED ${row.expires_ts}`,
    released: `released by ${row.released_by}`,
  };
  const holder = formatAddress(row.holder, row.server ?? null);
  const waiters = row.waiters.map((waiter, index) => {
    const [who, since, until] =
      "waiter" in waiter
        ? [waiter.waiter, waiter.joined_ts, waiter.expires_ts]
        : [formatAddress(waiter.thread, waiter.server), waiter.joined, waiter.expires];
    return `    waiting ${index + 1}. ${who} since ${since}  gives up ${until}  (${waiter.reason})`;
  });
  return [
    `${name}  ${holder}  ${states[row.state]}  (${row.reason})${row.shared ? "  [shared]" : ""}`,
    ...waiters,
  ];
}

export const claimPrinters: PrintersFor<typeof claimOperations> = {
  claim,
  heartbeat: (answer: HeartbeatResult): string[] => [renewal(answer)],
  release,
  claims: (rows: ClaimRow[]): string[] => orElse(rows.flatMap(claimLines), "no claims"),
  lease: (lease: LeaseResult): string[] => [JSON.stringify(lease)],
};
