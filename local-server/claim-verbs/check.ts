import type { Holding } from "../../packages/base/core/claims/index.ts";
import { BusError, EXIT_CODES, serverOf, shellWord } from "../../packages/base/core/index.ts";
import { covers, type Resource } from "../../packages/base/core/resources/index.ts";
import type { CheckResult, InputOf } from "../../packages/base/protocol/index.ts";
import type { Target } from "../claims/index.ts";
import { holderElsewhere } from "./explain.ts";
import { type ClaimCall, type ClaimNeeds, knownHolders } from "./naming.ts";
import { claimView } from "./views.ts";

/** Who holds `resource`, or something that overlaps it. A shared answer is never from a cache. */
export async function freshHoldings(
  { claims, link, shared: view }: ClaimNeeds,
  resource: Resource,
  shared: boolean,
): Promise<Holding[]> {
  if (!shared) return claims.catchUp().holdersOf(resource);
  const connection = await link.ready();
  const { holding } = await connection.request({ op: "lease", key: resource.key, mostWaiters: 0 });
  if (!holding) return [];
  // This server ends its threads' claims a moment before the relay does.
  const endedHere =
    serverOf(holding.owner) === link.server &&
    view.own.catchUp().live(holding.key)?.token !== holding.token;
  return endedHere ? [] : [view.own.withWords(holding)];
}

/** The owners whose claims count as the caller's: its thread, and each `bus hold` around it. */
export function ownersOf({ caller, services }: ClaimCall, shared: boolean): string[] {
  const threads = [caller.thread ?? [], caller.holds ?? []].flat();
  return shared ? threads.map((thread) => services.shared.addressOf(thread)) : threads;
}

/** The command that gets the caller a resource. */
export function claimCommand(
  { caller, services }: ClaimCall,
  target: Target,
  { reason, wait }: { reason: string; wait: boolean },
): string {
  const { spelled } = target.resource;
  const flags = `${services.scopeRule.flagFor(target)}${wait ? " --wait" : ""}`;
  return (
    services.leaseCommand(spelled, caller) ??
    `${caller.program} claim ${shellWord(spelled)} --reason ${shellWord(reason)}${flags}`
  );
}

export async function check(input: InputOf<"check">, call: ClaimCall): Promise<CheckResult> {
  const { token } = input;
  const { services } = call;
  if (token === undefined && ownersOf(call, false).length === 0) {
    throw new BusError("invalid", "this needs a --token, or a thread: export BUS_THREAD=my-name");
  }
  const resource = await call.resource(input.resource, input.shared);
  const isCallers = (holding: Holding, shared: boolean): boolean =>
    token === undefined ? ownersOf(call, shared).includes(holding.owner) : holding.token === token;
  const ownAmong = (holdings: Holding[], shared: boolean): Holding | undefined =>
    holdings.find((holding) => isCallers(holding, shared) && covers(holding, resource));
  const candidates = services.scopeRule.candidates(resource, input);
  const target =
    candidates.find((one) => ownAmong(knownHolders(services, one), one.shared)) ?? candidates[0];
  const { shared } = target;
  const holdings = await freshHoldings(services, resource, shared);
  const own = ownAmong(holdings, shared);
  const shown = own ?? holdings[0];
  if (!own) {
    call.exitCode = EXIT_CODES.busy;
    const who = token === undefined ? "you do" : `token ${token} does`;
    const elsewhere = shown ? undefined : holderElsewhere(target, call);
    const why = shown ? `${shown.owner} holds ${shown.spelled}` : (elsewhere ?? "nobody does");
    const where = { resource, shared: elsewhere ? !shared : shared };
    const next = claimCommand(call, where, { reason: "<why>", wait: true });
    call.notes.push(`${who} not hold ${resource.spelled}: ${why}. To get it: ${next}`);
  }
  const claim = shown ? claimView(shown, [], services.link.server) : null;
  return { schema: "bb-bus.check.v1", held: !!own, resource: resource.spelled, shared, claim };
}
