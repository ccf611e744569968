import type { Waiter } from "../../packages/core/claims/records.ts";
import type { ClaimOutcome, Contended, NotHeld } from "../../packages/core/claims/rules.ts";
import { BusError } from "../../packages/core/errors.ts";
import { LIMITS, pastLimit } from "../../packages/core/limits.ts";
import type { Resource } from "../../packages/core/resources/resource.ts";
import { shellWord, timestamp } from "../../packages/core/text.ts";
import type { ClaimResult } from "../../packages/protocol/operations/claims.ts";
import type { Call } from "../call.ts";
import { claimNear } from "./naming.ts";
import type { Barred } from "./scopes.ts";
import { blockerView, claimView } from "./views.ts";

// The outcomes of the rules, as callers are told them.

/** What a claim verb is about. */
interface Target {
  resource: Resource;
  shared: boolean;
  call: Call;
}

function command(verb: string, { resource, shared, call }: Target): string {
  return `${call.caller.program} ${verb} ${shellWord(resource.spelled)}${shared ? " --shared" : ""}`;
}

export function explainClaim(
  outcome: ClaimOutcome | Barred,
  target: Target,
  waitFlags: string,
  askedToWait: boolean,
): Omit<ClaimResult, "schema" | "resource" | "shared"> {
  const { resource, shared, call } = target;
  const { server } = call.services.link;
  switch (outcome.result) {
    case "held": {
      const view = claimView(outcome.holding, outcome.waiters, server);
      return {
        result: "held",
        claim: view,
        ...(outcome.takenFrom !== null && { taken_from: outcome.takenFrom }),
      };
    }
    case "contended":
      call.notes.push(notRenewed(outcome, target));
      return { result: "contended", claim: claimView(outcome.holding, outcome.waiters, server) };
    case "barred": {
      const { obstacle } = outcome;
      const where = shared ? "LOCALLY on this server" : "SHARED";
      const next = `${command("claim", { ...target, shared: !shared })} ${waitFlags}`;
      const queue = askedToWait
        ? "You were not queued: a wait does not queue across scopes. This would"
        : "To wait for it";
      call.notes.push(
        `${obstacle.owner} ${obstacle.how} ${resource.spelled} ${where}. ${queue}: ${next}`,
      );
      const view = obstacle.holding && claimView(obstacle.holding, [], server);
      return { result: "busy", claim: view, blocker: blockerView(obstacle) };
    }
    case "busy":
    case "waiting": {
      const { result, holding, waiters } = outcome;
      const inTheWay = holding ?? waiters[0];
      const answer = {
        result,
        claim: holding && claimView(holding, waiters, server),
        ...(inTheWay && { blocker: blockerView(inTheWay) }),
      };
      if (result === "waiting") {
        call.notes.push(
          "you do not hold it yet. A message will tell you when you do, so there is no need to poll",
        );
        return {
          ...answer,
          position: 1 + waiters.findIndex(({ ticket }) => ticket === outcome.ticket),
        };
      }
      const why = `${inTheWay?.owner} ${holding ? "holds" : "is already waiting for"} ${inTheWay?.spelled}`;
      call.notes.push(`${why}. To wait your turn: ${command("claim", target)} ${waitFlags}`);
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
    case "list_full":
      throw pastLimit(
        `the wait list for ${resource.spelled}`,
        LIMITS.waitersPerResource,
        "waiters",
      );
  }
}

export function notRenewed({ holding, waiters }: Contended, target: Target): string {
  const names = [...new Set(waiters.map(({ owner }: Waiter) => owner))];
  return (
    `not renewed: ${names.join(", ")} ${names.length === 1 ? "is" : "are"} waiting. You hold it until ` +
    `${timestamp(holding.expiresAt)}. When you are done: ${command("release", target)}`
  );
}

export function notHeld({ holder, expired }: NotHeld, target: Target): BusError {
  const { resource, shared, call } = target;
  const refusal = (why: string, next: string): BusError =>
    new BusError(
      "not_held",
      `you do not hold ${resource.spelled}${shared ? " (shared)" : ""}: ${why}. Try: ${next}`,
    );
  const near = holder === null && !expired && claimNear(resource, shared, call);
  if (near) {
    const whose = near.own ? "your" : `${near.claim.owner}'s`;
    const why = `${whose} claim is on ${near.claim.spelled}, which only overlaps it`;
    return refusal(why, `${call.caller.program} claims${near.own ? " --mine" : ""}`);
  }
  return refusal(
    expired ? "your claim expired" : `${holder ?? "nobody"} does`,
    holder === null ? `${command("claim", target)} --reason '<why>'` : command("lease", target),
  );
}
