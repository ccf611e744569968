import { type Holding, needsJoin } from "../../packages/base/core/claims/index.ts";
import { BusError, EXIT_CODES, serverOf, shellWord } from "../../packages/base/core/index.ts";
import { covers, crossingPart, type Resource } from "../../packages/base/core/resources/index.ts";
import type { CheckResult, InputOf } from "../../packages/base/protocol/index.ts";
import { inOtherScope, type Target } from "../claims/index.ts";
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
  const { holding } = await link.read({ op: "lease", ...crossingPart(resource), mostWaiters: 0 });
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

/** What the caller must run before it may claim `target`, if anything. */
export function joinCommands(
  { caller, services }: ClaimCall,
  { resource, shared }: Target,
): string[] {
  const mustJoin =
    shared && needsJoin(resource.key) && !services.threads.isJoined(caller.thread ?? "");
  return mustJoin ? [`${caller.program} join --description '<what you do>'`] : [];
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
  const ownAmong = (holdings: Holding[], one: Target): Holding | undefined =>
    holdings.find((holding) => isCallers(holding, one.shared) && covers(holding, one.resource));
  const knownOwn = (one: Target): Holding | undefined => ownAmong(knownHolders(services, one), one);
  const candidates = services.scopeRule.candidates(resource, input);
  const target = candidates.find(knownOwn) ?? candidates[0];
  const { shared } = target;
  // The relay names one holding, and a thread may have several that overlap a path.
  const asked = (shared && resource.extent && knownOwn(target)) || target.resource;
  const holdings = await freshHoldings(services, asked, shared);
  const own = ownAmong(holdings, target);
  const shown = own ?? holdings[0];
  if (!own) {
    call.exitCode = EXIT_CODES.busy;
    const who = token === undefined ? "you do" : `token ${token} does`;
    const elsewhere = shown ? undefined : holderElsewhere(target, call);
    const why = shown ? `${shown.owner} holds ${shown.spelled}` : (elsewhere ?? "nobody does");
    const where = elsewhere ? inOtherScope(target) : target;
    const next = claimCommand(call, where, { reason: "<why>", wait: true });
    call.notes.push(`${who} not hold ${resource.spelled}: ${why}. To get it: ${next}`);
  }
  const claim = shown ? claimView(shown, [], services.link.server) : null;
  return { schema: "bb-bus.check.v1", held: !!own, resource: resource.spelled, shared, claim };
}
