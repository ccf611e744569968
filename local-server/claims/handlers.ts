import { parseReason, parseWait } from "../../packages/core/claims/terms.ts";
import {
  formatDuration,
  LONGEST_CLAIM_MS,
  MINUTE,
  parseDuration,
} from "../../packages/core/duration.ts";
import { BusError, EXIT_CODES } from "../../packages/core/errors.ts";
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
import { explainClaim, notHeld, notRenewed } from "./explain.ts";
import { listClaims } from "./listing.ts";
import { ownResource } from "./naming.ts";
import { BEFORE_THE_RELAY, type Scope } from "./scopes.ts";
import { claimView } from "./views.ts";

const DEFAULT_TTL_MS = 30 * MINUTE;

export function scopeOf({ services }: Call, shared: boolean): Scope {
  return shared ? services.sharedScope : services.localScope;
}

async function claim(input: InputOf<"claim">, call: Call): Promise<ClaimResult> {
  const { shared = false, ttl } = input;
  const maxWaitMs = parseWait(input, LONGEST_CLAIM_MS);
  const reason = parseReason(input.reason);
  const ttlMs = ttl === undefined ? DEFAULT_TTL_MS : parseDuration("--ttl", ttl);
  const resource = await call.resource(input.resource, shared);
  const { key, spelled, extent } = resource;
  const request = { key, spelled, extent, owner: call.thread(), reason, ttlMs, maxWaitMs };
  const outcome = await scopeOf(call, shared).claim(request);
  if (outcome.result !== "held") call.exitCode = EXIT_CODES.busy;
  const answer = explainClaim(
    outcome,
    { resource, shared, call },
    `--reason ${shellWord(reason)}${ttl === undefined ? "" : ` --ttl ${formatDuration(ttlMs)}`} --wait`,
    maxWaitMs !== null,
  );
  return { schema: "bb-bus.claim.v1", ...answer, resource: spelled, shared };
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
