import type { Waiter } from "../../packages/core/claims/records.ts";
import type { ClaimOutcome, Contended, NotHeld } from "../../packages/core/claims/rules.ts";
import { formatDuration, HOUR, MINUTE, parseDuration } from "../../packages/core/duration.ts";
import { BusError, EXIT_CODES } from "../../packages/core/errors.ts";
import { boundedText, LIMITS, pastLimit } from "../../packages/core/limits.ts";
import type { Resource } from "../../packages/core/resources/resource.ts";
import { shellWord, timestamp } from "../../packages/core/text.ts";
import type { InputOf } from "../../packages/protocol/catalogue.ts";
import type {
  ClaimResult,
  claimOperations,
  HeartbeatResult,
  LeaseResult,
  ReleaseResult,
} from "../../packages/protocol/operations/claims.ts";
import type { Call, HandlersFor } from "../call.ts";
import { listClaims } from "./listing.ts";
import { claimNear, ownResource } from "./naming.ts";
import { type Barred, BEFORE_THE_RELAY, type Scope } from "./scopes.ts";
import { blockerView, claimView } from "./views.ts";

export const DEFAULT_TTL_MS = 30 * MINUTE;
export const DEFAULT_MAX_WAIT_MS = 2 * HOUR;

/** What a claim verb is about. */
interface Target {
  resource: Resource;
  shared: boolean;
  call: Call;
}

export function scopeOf({ services }: Call, shared: boolean): Scope {
  return shared ? services.sharedScope : services.localScope;
}

function command(verb: string, { resource, shared, call }: Target): string {
  return `${call.caller.program} ${verb} ${shellWord(resource.spelled)}${shared ? " --shared" : ""}`;
}

function parseReason(text: string): string {
  return boundedText("--reason", text, LIMITS.reasonChars);
}

async function claim(input: InputOf<"claim">, call: Call): Promise<ClaimResult> {
  const { shared = false, ttl, wait, max_wait } = input;
  if (max_wait !== undefined && !wait) throw new BusError("invalid", "--max-wait goes with --wait");
  const reason = parseReason(input.reason);
  const ttlMs = ttl === undefined ? DEFAULT_TTL_MS : parseDuration("--ttl", ttl);
  const maxWaitMs =
    max_wait === undefined ? DEFAULT_MAX_WAIT_MS : parseDuration("--max-wait", max_wait);
  const resource = await call.resource(input.resource, shared);
  const { key, spelled, extent } = resource;
  const request = {
    key,
    spelled,
    extent,
    owner: call.thread(),
    reason,
    ttlMs,
    maxWaitMs: wait ? maxWaitMs : null,
  };
  const outcome = await scopeOf(call, shared).claim(request);
  if (outcome.result !== "held") call.exitCode = EXIT_CODES.busy;
  const answer = explainClaim(
    outcome,
    { resource, shared, call },
    `--reason ${shellWord(reason)}${ttl === undefined ? "" : ` --ttl ${formatDuration(ttlMs)}`} --wait`,
    !!wait,
  );
  return { schema: "bb-bus.claim.v1", ...answer, resource: spelled, shared };
}

function explainClaim(
  outcome: ClaimOutcome | Barred,
  target: Target,
  waitFlags: string,
  wanted: boolean,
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
      const queue = wanted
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

function notRenewed({ holding, waiters }: Contended, target: Target): string {
  const names = [...new Set(waiters.map(({ owner }: Waiter) => owner))];
  return (
    `not renewed: ${names.join(", ")} ${names.length === 1 ? "is" : "are"} waiting. You hold it until ` +
    `${timestamp(holding.expiresAt)}. When you are done: ${command("release", target)}`
  );
}

function notHeld({ holder, expired }: NotHeld, target: Target): BusError {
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

async function heartbeat(
  { resource: spelled, shared = false }: InputOf<"heartbeat">,
  call: Call,
): Promise<HeartbeatResult> {
  const resource = await ownResource(spelled, shared, call);
  const outcome = await scopeOf(call, shared).heartbeat(call.thread(), resource);
  if (outcome.result === "not_held") throw notHeld(outcome, { resource, shared, call });
  const error =
    outcome.result === "contended" ? notRenewed(outcome, { resource, shared, call }) : null;
  if (error !== null) {
    call.exitCode = EXIT_CODES.busy;
    call.notes.push(error);
  }
  const view = claimView(outcome.holding, outcome.waiters, call.services.link.server);
  return {
    schema: "bb-bus.heartbeat.v1",
    result: outcome.result,
    claim: view,
    error,
    resource: resource.spelled,
    shared,
  };
}

async function release(input: InputOf<"release">, call: Call): Promise<ReleaseResult> {
  const { shared = false, force, reason } = input;
  if (force && reason === undefined) {
    throw new BusError("invalid", "--force needs a --reason, which the holder is told");
  }
  const forceReason = force && reason !== undefined ? parseReason(reason) : null;
  const resource = await (force
    ? call.resource(input.resource, shared)
    : ownResource(input.resource, shared, call));
  const answer = (result: ReleaseResult["result"]): ReleaseResult => ({
    schema: "bb-bus.release.v1",
    result,
    resource: resource.spelled,
    shared,
    forced_from: null,
    granted_to: [],
  });
  const outcome = await scopeOf(call, shared).release(
    call.thread(),
    resource,
    forceReason,
    (result) => call.decided(answer(result), BEFORE_THE_RELAY),
  );
  if (outcome.result === "not_held") {
    if (shared) call.turn?.erase();
    throw notHeld(outcome, { resource, shared, call });
  }
  return {
    ...answer(outcome.result),
    forced_from: outcome.result === "released" ? outcome.forcedFrom : null,
    granted_to: outcome.grantedTo,
  };
}

async function lease(
  { resource: spelled, shared = false }: InputOf<"lease">,
  call: Call,
): Promise<LeaseResult> {
  const { link, clock } = call.services;
  const resource = await call.resource(spelled, shared);
  const { holding, waiters, store, now } = await scopeOf(call, shared).lease(resource);
  return {
    schema: "bb-bus.lease.v1",
    relay: store ?? null,
    relay_now: now === undefined ? null : timestamp(now),
    fetched_at: timestamp(clock.wall()),
    server: link.server,
    resource: resource.spelled,
    key: resource.key,
    held: holding !== null,
    claim: holding && claimView(holding, waiters, link.server),
  };
}

export const claimHandlers: HandlersFor<typeof claimOperations> = {
  claim,
  heartbeat,
  release,
  claims: listClaims,
  lease,
};
