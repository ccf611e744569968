import type { Holding } from "../../packages/core/claims/records.ts";
import { needsJoin } from "../../packages/core/claims/sharing.ts";
import { BusError } from "../../packages/core/errors.ts";
import { covers } from "../../packages/core/resources/cover.ts";
import { overlaps } from "../../packages/core/resources/overlap.ts";
import { parseResource, type Resource } from "../../packages/core/resources/resource.ts";
import { oneLine, shellWord, timestamp } from "../../packages/core/text.ts";
import type { InputOf, ResultOf } from "../../packages/protocol/catalogue.ts";
import type { Need } from "../../packages/protocol/operations/agents.ts";
import { Call } from "../call.ts";
import { claimCommand, freshHoldings, ownersOf } from "../claims/check.ts";
import type { CallerFiles, Found } from "../files/caller-files.ts";
import { keyPath } from "../files/path-key.ts";
import { STANDALONE_PROGRAM } from "../host.ts";

const EVERY_PATH: Resource = { key: "path:", spelled: "path:/", extent: { shape: "directory" } };

export async function guard(
  { inherited, needs, paths }: InputOf<"hook.guard">,
  { caller, services }: Call,
): Promise<ResultOf<"hook.guard">> {
  const { conversations } = services;
  const conversation = conversations.of(inherited);
  const call = new Call(
    {
      ...caller,
      thread: conversation?.thread ?? inherited.thread,
      holds: conversation?.process?.role === "daemon" ? [] : inherited.holds,
      program: inherited.hosted && !conversation ? "bb bus" : STANDALONE_PROGRAM,
    },
    services,
  );
  for (const need of needs) {
    const refusal = await refusalOf(need, call);
    if (refusal !== null) return { refusal };
  }
  return { refusal: await refusalOfPaths(paths, call) };
}

/** A word that is no resource is left out, since the command that has it will fail. */
function keyed(spelled: string, { services }: Call): Resource[] {
  try {
    const parsed = parseResource(spelled, services.settings.get("defaultRepo"));
    return "key" in parsed ? [parsed] : [];
  } catch (error) {
    if (error instanceof BusError) return [];
    throw error;
  }
}

async function refusalOf(need: Need, call: Call): Promise<string | null> {
  const { services, caller } = call;
  const resource = await call.resource(need.resource);
  const needsShared = services.scopeRule.isShared(resource);
  const claimedFirst = need.claimed
    .filter(({ shared }) => shared || !needsShared)
    .flatMap((claim) => keyed(claim.resource, call));
  if (claimedFirst.some((claim) => covers(claim, resource))) return null;
  const { spelled } = resource;
  if (need.released.flatMap((name) => keyed(name, call)).some((one) => overlaps(one, resource))) {
    return `this releases ${spelled} before it would ${need.act}. Release it afterwards`;
  }

  const isOwn = (held: Holding, shared: boolean): boolean =>
    ownersOf(call, shared).includes(held.owner) && covers(held, resource);
  const holdsLocally = (await freshHoldings(services, resource, false)).some((held) =>
    isOwn(held, false),
  );
  if (holdsLocally && !needsShared) return null;
  const shared = needsShared || services.shared.own.catchUp().holdersOf(resource).length > 0;
  const holdings = await freshHoldings(services, resource, shared);
  if (holdings.some((held) => isOwn(held, shared))) return null;

  const other = holdings.find(({ owner }) => !ownersOf(call, shared).includes(owner));
  const steps = [claimCommand(call, { resource, shared }, { reason: need.act, wait: !!other })];
  if (shared && needsJoin(resource.key) && !services.threads.isJoined(caller.thread ?? "")) {
    steps.unshift(`${caller.program} join --description '<what you do>'`);
  }
  const holder = other ? `${other.owner} holds it` : "you do not hold it";
  const why = holdsLocally ? "yours is local, which other machines do not see" : holder;
  const what = `${shared ? "a shared claim" : "a claim"} on ${spelled}`;
  return `to ${need.act} this you need ${what}, and ${why}. Run: ${steps.join(" && ")}`;
}

async function refusalOfPaths(paths: string[], call: Call): Promise<string | null> {
  const owners = ownersOf(call, false);
  const isOthers = ({ owner, lapsed }: Holding): boolean => !lapsed && !owners.includes(owner);
  const { claims } = call.services;
  if (!claims.catchUp().holdingIndex.someBelow(EVERY_PATH, isOthers)) return null;
  const files = remembering(call.files());
  const outcomes = await Promise.allSettled(
    paths.map((path) => keyPath({ spelled: `path:${path}`, path }, files, "literal")),
  );
  const table = claims.catchUp();
  for (const outcome of outcomes) {
    const holding = outcome.status === "fulfilled" && table.holdersOf(outcome.value).find(isOthers);
    if (!holding) continue;
    const { spelled } = outcome.value;
    const { program } = call.caller;
    return (
      `${oneLine(spelled.slice("path:".length))} is under ${holding.owner}'s claim until ${timestamp(holding.expiresAt)}. ` +
      `To wait your turn: ${claimCommand(call, { resource: outcome.value, shared: false }, { reason: "edit", wait: true })}. ` +
      `To ask: ${program} question --to ${holding.owner} --ref ${shellWord(spelled)} --ask '<what you need>'`
    );
  }
  const failed = outcomes.find((outcome) => outcome.status === "rejected");
  if (failed) throw failed.reason;
  return null;
}

/** The files of one commit have most of their directories in common. */
function remembering(files: CallerFiles): CallerFiles {
  const found = new Map<string, Promise<Found | null>>();
  return {
    ...files,
    find(path: string): Promise<Found | null> {
      const finding = found.get(path) ?? files.find(path);
      found.set(path, finding);
      return finding;
    },
  };
}
