import type { ClaimOutcome, Contended, NotHeld } from "../../packages/base/core/claims/index.ts";
import {
  BusError,
  LIMITS,
  pastLimit,
  shellWord,
  timestamp,
} from "../../packages/base/core/index.ts";
import { overlaps, type Resource } from "../../packages/base/core/resources/index.ts";
import type { ClaimResult } from "../../packages/base/protocol/index.ts";
import { type Barred, inOtherScope, type Target } from "../claims/index.ts";
import { type ClaimCall, claimNear, isOwn, knownHolders, placeIn } from "./naming.ts";
import { blockerView, claimView } from "./views.ts";

// The outcomes of the rules, as callers are told them.

function command(verb: string, target: Target, { caller, services }: ClaimCall): string {
  const flag = services.scopeRule.flagFor(target);
  return `${caller.program} ${verb} ${shellWord(target.resource.spelled)}${flag}`;
}

/** What to claim so as to wait behind `obstacle`, which may be in another clone or around this one. */
function behind(obstacle: Resource, target: Target): Target {
  const other = inOtherScope(target);
  const { key, extent } = other.resource;
  if (!extent || (key !== target.resource.key && overlaps(other.resource, obstacle))) return other;
  return { ...other, resource: { ...obstacle, spelled: obstacle.key } };
}

export function explainClaim(
  outcome: ClaimOutcome | Barred,
  target: Target,
  call: ClaimCall,
  waitFlags: string,
  askedToWait: boolean,
): Omit<ClaimResult, "schema" | "resource" | "shared"> {
  const { resource, shared } = target;
  const { server } = call.services.link;
  switch (outcome.result) {
    case "held": {
      const { holding, waiters, takenFrom } = outcome;
      const claim = claimView(holding, waiters, server);
      return { result: "held", claim, ...(takenFrom !== null && { taken_from: takenFrom }) };
    }
    case "contended":
      call.notes.push(notRenewed(outcome, target, call));
      return { result: "contended", claim: claimView(outcome.holding, outcome.waiters, server) };
    case "barred": {
      const { obstacle } = outcome;
      const where = shared ? "LOCALLY on this server" : "SHARED";
      const next = `${command("claim", behind(obstacle, target), call)} ${waitFlags}`;
      const queue = askedToWait
        ? "You were not queued: a wait does not queue across scopes. This would"
        : "To wait for it";
      call.notes.push(
        `${obstacle.owner} ${obstacle.how} ${obstacle.spelled} ${where}. ${queue}: ${next}`,
      );
      const view = obstacle.holding && claimView(obstacle.holding, [], server);
      return { result: "busy", claim: view, blocker: blockerView(obstacle) };
    }
    case "busy":
    case "waiting": {
      const { result, holding, waiters } = outcome;
      const inTheWay = holding ?? waiters[0];
      const claim = holding && claimView(holding, waiters, server);
      const answer = { result, claim, ...(inTheWay && { blocker: blockerView(inTheWay) }) };
      if (result === "waiting") {
        call.notes.push(
          "you do not hold it yet. A message will tell you when you do, so there is no need to poll",
        );
        return { ...answer, position: outcome.position };
      }
      const why = `${inTheWay?.owner} ${holding ? "holds" : "is already waiting for"} ${inTheWay?.spelled}`;
      call.notes.push(`${why}. To wait your turn: ${command("claim", target, call)} ${waitFlags}`);
      return answer;
    }
    case "deadlock": {
      const links = outcome.cycle.map(({ owner, resource: awaited }, index, cycle) => {
        return `${owner} waits for ${awaited} behind ${(cycle[index + 1] ?? cycle[0])?.owner}`;
      });
      throw new BusError(
        "deadlock",
        `waiting would deadlock: ${links.join(", and ")}. Release something first`,
      );
    }
    case "list_full": {
      const list = `the wait list for ${resource.spelled}`;
      throw pastLimit(list, LIMITS.waitersPerResource, "waiters");
    }
  }
}

export function notRenewed(outcome: Contended, target: Target, call: ClaimCall): string {
  const { holding, waiters } = outcome;
  const names = [...new Set(waiters.map(({ owner }) => owner))];
  if (waiters.length === LIMITS.waitersShown) names.push("and perhaps more");
  return (
    `not renewed: ${names.join(", ")} ${names.length === 1 ? "is" : "are"} waiting. You hold it until ` +
    `${timestamp(holding.expiresAt)}. When you are done: ${command("release", target, call)}`
  );
}

/** Who holds the resource in the scope that a verb did not look in, if this server knows of one. */
export function holderElsewhere(target: Target, call: ClaimCall): string | undefined {
  const other = inOtherScope(target);
  const [holding] = knownHolders(call.services, other);
  return holding && `${holding.owner} has a ${scopeName(other)} claim on ${holding.spelled}`;
}

/** For a verb that acted on one of the two claims that the caller has under one key. */
export function noteOtherClaim(target: Target, call: ClaimCall): void {
  const other = inOtherScope(target);
  if (!isOwn(other, call)) return;
  const { owner, table } = placeIn(call, other.shared);
  const what = table.waitOf(owner, other.resource.key) ? "wait for" : "claim on";
  call.notes.push(
    `you also have a ${scopeName(other)} ${what} it. To end that: ${command("release", other, call)}`,
  );
}

function scopeName({ shared }: Target): string {
  return shared ? "shared" : "local";
}

export function notHeld(
  { holder, expired }: NotHeld,
  verb: "heartbeat" | "release",
  target: Target,
  call: ClaimCall,
): BusError {
  const { resource, shared } = target;
  const refusal = (why: string, next: string): BusError =>
    new BusError(
      "not_held",
      `you do not hold ${resource.spelled}${shared ? " (shared)" : ""}: ${why}. Try: ${next}`,
    );
  const lapse = expired ? "your claim expired" : undefined;
  if (holder !== null) return refusal(lapse ?? `${holder} does`, command("lease", target, call));
  const other = inOtherScope(target);
  if (isOwn(other, call)) {
    return refusal(`your claim on it is ${scopeName(other)}`, command(verb, other, call));
  }
  const claimIt =
    call.services.leaseCommand(resource.spelled, call.caller) ??
    `${command("claim", target, call)} --reason '<why>'`;
  if (lapse) return refusal(lapse, claimIt);
  const near = claimNear(target, call);
  if (near) {
    const whose = near.own ? "your" : `${near.claim.owner}'s`;
    const why = `${whose} claim is on ${near.claim.spelled}, which only overlaps it`;
    return refusal(why, `${call.caller.program} claims${near.own ? " --mine" : ""}`);
  }
  const elsewhere = holderElsewhere(target, call);
  if (elsewhere) return refusal(elsewhere, command("lease", other, call));
  const isEverywhere = shared && call.services.scopeRule.isShared(resource);
  return refusal(`${isEverywhere ? "no thread of any server" : "nobody"} does`, claimIt);
}

/** For a caller who named no scope, and so may not know that its claim needs the relay. */
export function offerLocal(error: unknown): unknown {
  if (!(error instanceof BusError) || !["unavailable", "unauthorized"].includes(error.code)) {
    return error;
  }
  return new BusError(
    error.code,
    `${error.message}. A pr: claim is shared, so you gained nothing. ` +
      "If no other machine can merge it, --local claims it on this one alone",
  );
}
