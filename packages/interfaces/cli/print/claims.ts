import { formatAddress } from "../../../base/core/index.ts";
import type {
  CheckResult,
  ClaimResult,
  ClaimRow,
  HeartbeatResult,
  HoldingPage,
  LeaseResult,
  ReleaseResult,
  WatchResult,
} from "../../../base/protocol/index.ts";
import { listOf, type PrintContext, type Printers } from "./printer.ts";

/** Only a caller who passed `--shared` sees the mark, so a command's first line has one form. */
function scopeMark(shared: boolean, { input }: PrintContext): string {
  return shared && input.shared ? " (shared)" : "";
}

function renewal(answer: ClaimResult | HeartbeatResult, context: PrintContext): string {
  const { result, resource, shared, claim } = answer;
  return result === "held"
    ? `held ${resource}${scopeMark(shared, context)} until ${claim?.expires}`
    : `contended ${resource}`;
}

/** What a PR that was named without its repository stands for. */
function bareKey({ resource, claim }: ClaimResult): string | false {
  const key = claim?.resource ?? "";
  if (!key.startsWith("pr:") || resource.includes("/")) return false;
  return key.includes("#")
    ? `its key is ${key}, by the defaultRepo setting.`
    : `its key is ${key}: that PR of every repository, as no defaultRepo is set.`;
}

function claim(answer: ClaimResult, context: PrintContext): string[] {
  const { repository } = answer;
  const where = repository ? [`  a path of the repository ${repository}, in every clone.`] : [];
  return [...claimOutcome(answer, context), ...where];
}

function claimOutcome(answer: ClaimResult, context: PrintContext): string[] {
  const { result, shared, blocker, position, taken_from, renewed } = answer;
  const inTheWay = `${blocker?.address} ${blocker?.reason} expires ${blocker?.expires}`;
  if (result === "busy") return [`busy ${inTheWay}`];
  if (result === "waiting") return [`waiting ${position} for ${inTheWay}`];
  if (result === "contended") return [renewal(answer, context)];
  const details = [
    taken_from !== undefined && `taken from ${taken_from}, whose claim had expired — it was told.`,
    renewed && "renewed: you held it already, and one release ends it.",
    bareKey(answer),
    shared && !context.input.shared && "shared: it keeps out the threads of every server.",
  ];
  return [renewal(answer, context), ...details.flatMap((line) => (line ? `  ${line}` : []))];
}

function release(answer: ReleaseResult, context: PrintContext): string[] {
  const { result, resource, shared, forced_from, granted_to } = answer;
  const mark = scopeMark(shared, context);
  const forced = forced_from === null ? "" : ` (forced; ${forced_from} was told)`;
  return [
    result === "left"
      ? `left the ${mark && "shared "}wait list for ${resource}`
      : `released ${resource}${mark}${forced}`,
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

function check({ held, resource, shared, claim }: CheckResult, context: PrintContext): string {
  const name = `${resource}${scopeMark(shared, context)}`;
  return held ? `held ${name} until ${claim?.expires}` : `not held ${name}`;
}

export const claimPrinters = {
  claim,
  heartbeat: renewal,
  release,
  claims: listOf(claimLines, "no claims"),
  holdings: ({ claims, total }: HoldingPage): string[] => [
    ...claims.flatMap(claimLines),
    `${claims.length} of ${total}`,
  ],
  lease: (lease: LeaseResult): string => JSON.stringify(lease),
  watch: ({ state, token }: WatchResult): string =>
    token === null ? state : `${state} with token ${token}`,
  check,
} satisfies Partial<Printers>;
