import type { ClaimOutcome } from "../../packages/base/core/claims/index.ts";
import {
  BusError,
  EXIT_CODES,
  formatDuration,
  LONGEST_CLAIM_MS,
  MINUTE,
  parseDuration,
  parseReason,
  parseWait,
  shellWord,
  timestamp,
} from "../../packages/base/core/index.ts";
import { repositoryOfPath } from "../../packages/base/core/resources/index.ts";
import type {
  ClaimResult,
  claimOperations,
  HeartbeatResult,
  InputOf,
  LeaseResult,
  ReleaseResult,
} from "../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../base/index.ts";
import { type Barred, BEFORE_THE_RELAY, type Scope, type Target } from "../claims/index.ts";
import { refuseList } from "../files/index.ts";
import {
  explainClaim,
  holderElsewhere,
  noteOtherClaim,
  notHeld,
  notRenewed,
  offerLocal,
} from "./explain.ts";
import { listClaims } from "./listing.ts";
import type { ClaimCall, ClaimNeeds } from "./naming.ts";
import { forcedTarget, knownHolders, namedTarget, ownTarget, placeIn } from "./naming.ts";
import { holdings } from "./search.ts";
import { claimView } from "./views.ts";

const DEFAULT_TTL_MS = 30 * MINUTE;

function scopeOf({ services }: ClaimCall, { shared }: Target): Scope {
  return shared ? services.sharedScope : services.claims;
}

async function claim(input: InputOf<"claim">, call: ClaimCall): Promise<ClaimResult> {
  const { ttl } = input;
  const maxWaitMs = parseWait(input, LONGEST_CLAIM_MS);
  const reason = parseReason(input.reason);
  const ttlMs = ttl === undefined ? DEFAULT_TTL_MS : parseDuration("--ttl", ttl);
  const target = await namedTarget(input, call);
  const { shared } = target;
  const { key, spelled, extent } = target.resource;
  const isInFull = shared && extent && !extent.counterpart;
  if (isInFull && !knownHolders(call.services, target).some((one) => one.key === key))
    refuseList(target.resource);
  const request = { key, spelled, extent, owner: call.thread(), reason, ttlMs, maxWaitMs };
  const before = placeIn(call, shared).table.live(key);
  noteOtherClaim(target, call);
  let outcome: ClaimOutcome | Barred;
  try {
    outcome = await scopeOf(call, target).claim(request);
  } catch (error) {
    throw input.shared || extent ? error : offerLocal(error);
  }
  if (outcome.result !== "held") call.exitCode = EXIT_CODES.busy;
  call.showsOnlyShared = shared && outcome.result !== "barred" && outcome.result !== "deadlock";
  const ttlFlag = ttl === undefined ? "" : ` --ttl ${formatDuration(ttlMs)}`;
  const waitFlags = `--reason ${shellWord(reason)}${ttlFlag} --wait`;
  const answer = explainClaim(outcome, target, call, waitFlags, maxWaitMs !== null);
  const isSame = outcome.result === "held" && outcome.holding.token === before?.token;
  if (isSame && !before?.pickup) answer.renewed = true;
  const repository = repositoryOfPath(key);
  if (repository) answer.repository = repository;
  return { schema: "bb-bus.claim.v1", ...answer, resource: spelled, shared };
}

async function heartbeat(input: InputOf<"heartbeat">, call: ClaimCall): Promise<HeartbeatResult> {
  const target = await ownTarget(input, call);
  const { resource, shared } = target;
  const outcome = await scopeOf(call, target).heartbeat(call.thread(), resource);
  if (outcome.result === "not_held") throw notHeld(outcome, "heartbeat", target, call);
  const error = outcome.result === "contended" ? notRenewed(outcome, target, call) : null;
  if (error !== null) {
    call.exitCode = EXIT_CODES.busy;
    call.notes.push(error);
  }
  const { result, holding, waiters } = outcome;
  const answer = { result, claim: claimView(holding, waiters, call.services.link.server), error };
  return { schema: "bb-bus.heartbeat.v1", ...answer, resource: resource.spelled, shared };
}

async function release(input: InputOf<"release">, call: ClaimCall): Promise<ReleaseResult> {
  const { force, reason, token } = input;
  if (force && reason === undefined) {
    throw new BusError("invalid", "--force needs a --reason, which the holder is told");
  }
  if (token !== undefined && !force) throw new BusError("invalid", "--token goes with --force");
  const forcing = force && reason !== undefined ? { reason: parseReason(reason), token } : null;
  const target = await (force ? forcedTarget(input, call) : ownTarget(input, call));
  const { resource, shared } = target;
  const answer = (result: ReleaseResult["result"]): ReleaseResult => ({
    schema: "bb-bus.release.v1",
    result,
    resource: resource.spelled,
    shared,
    forced_from: null,
    granted_to: [],
  });
  noteOtherClaim(target, call);
  if (force && shared && call.turn) {
    // This happens at the relay alone, and a repeat would force out the next holder.
    call.turn.doubt();
    await call.services.store.durable();
  }
  const stored = (result: ReleaseResult["result"]): void =>
    call.decided(answer(result), BEFORE_THE_RELAY);
  const outcome = await scopeOf(call, target).release(call.thread(), resource, forcing, stored);
  if (outcome.result === "not_held") {
    if (shared) call.turn?.erase();
    if (token !== undefined) {
      const now = outcome.holder === null ? "nobody holds it" : `${outcome.holder} holds it`;
      const ended = `no claim on ${resource.spelled} has the token ${token}: ${now} now`;
      throw new BusError("not_held", `${ended}. Nothing was forced`);
    }
    throw notHeld(outcome, "release", target, call);
  }
  call.showsOnlyShared = shared;
  const forced_from = outcome.result === "released" ? outcome.forcedFrom : null;
  return { ...answer(outcome.result), forced_from, granted_to: outcome.grantedTo };
}

async function lease(input: InputOf<"lease">, call: ClaimCall): Promise<LeaseResult> {
  const { services } = call;
  const { link, clock, scopeRule } = services;
  const resource = await call.resource(input.resource, input.shared);
  const [usual, other] = scopeRule.candidates(resource, input);
  let target = usual;
  let found = await scopeOf(call, usual).lease(resource);
  if (!found.holding && other && knownHolders(services, other).length > 0) {
    target = other;
    found = await scopeOf(call, other).lease(other.resource);
  }
  const { holding, waiters, store, now } = found;
  const elsewhere = !holding && holderElsewhere(target, call);
  if (elsewhere) call.notes.push(elsewhere);
  return {
    schema: "bb-bus.lease.v1",
    relay: store ?? null,
    relay_now: now === undefined ? null : timestamp(now),
    fetched_at: timestamp(clock.wall()),
    server: link.server,
    resource: resource.spelled,
    key: target.resource.key,
    held: holding !== null,
    claim: holding && claimView(holding, waiters, link.server),
  };
}

export const claimHandlers: HandlersFor<typeof claimOperations, ClaimNeeds> = {
  claim,
  heartbeat,
  release,
  claims: listClaims,
  holdings,
  lease,
};
