import type { Holding } from "../../packages/base/core/claims/index.ts";
import { attempt } from "../../packages/base/core/index.ts";
import {
  covers,
  overlaps,
  parseResource,
  type Resource,
} from "../../packages/base/core/resources/index.ts";
import type {
  GuardedAction,
  Inherited,
  InputOf,
  ResultOf,
} from "../../packages/base/protocol/index.ts";
import { Call, STANDALONE_PROGRAM } from "../base/index.ts";
import {
  type ClaimCall,
  type ClaimNeeds,
  claimCommand,
  freshHoldings,
  joinCommands,
  ownersOf,
} from "../claim-verbs/index.ts";
import type { Conversations } from "./conversations.ts";
import { refusalOfEdits } from "./guard-files.ts";

export interface GuardNeeds extends ClaimNeeds {
  conversations: Conversations;
}

export async function guard(
  { inherited: given, actions, ...edits }: InputOf<"hook.guard">,
  { caller, services }: Call<GuardNeeds>,
): Promise<ResultOf<"hook.guard">> {
  // A key is its own thread, whatever its environment says.
  const inherited: Inherited = caller.apiKey
    ? { thread: caller.thread, holds: caller.holds, hosted: false }
    : given;
  const conversation = services.conversations.of(inherited);
  const thread = conversation?.thread ?? inherited.thread;
  const holds = conversation?.process?.role === "daemon" ? [] : inherited.holds;
  const program = inherited.hosted && !conversation ? "bb bus" : STANDALONE_PROGRAM;
  const call = new Call<ClaimNeeds>({ ...caller, thread, holds, program }, services);
  for (const action of actions) {
    const refusal = await refusalOf(action, call);
    if (refusal !== null) return { refusal };
  }
  return { refusal: edits.paths.length > 0 ? await refusalOfEdits(edits, call) : null };
}

/** A word that is no resource is left out, since the command that has it will fail. */
function keyed(spelled: string, { services }: ClaimCall): Resource[] {
  const parsed = attempt(() => parseResource(spelled, services.settings.get("defaultRepo")));
  return parsed && "key" in parsed ? [parsed] : [];
}

async function refusalOf(action: GuardedAction, call: ClaimCall): Promise<string | null> {
  const { services } = call;
  // Git allows a few names, such as `a,b`, that nobody can hold.
  if (action.verb === "push" && keyed(action.resource, call).length === 0) return null;
  const resource = await call.resource(action.resource);
  const needsShared = services.scopeRule.isShared(resource);
  const claimedFirst = action.claimed
    .filter(({ shared }) => shared || !needsShared)
    .flatMap((claim) => keyed(claim.resource, call));
  if (claimedFirst.some((claim) => covers(claim, resource))) return null;
  if (action.verb === "push") return refusalOfPush(resource, call);
  const { spelled } = resource;
  if (action.released.flatMap((name) => keyed(name, call)).some((one) => overlaps(one, resource))) {
    return action.forced
      ? `this takes ${spelled} from its holder by force, and would then ${action.verb}. Ask the holder, or force it in a command of its own`
      : `this releases ${spelled} before it would ${action.verb}. Release it afterwards`;
  }

  const isOwn = (held: Holding, shared: boolean): boolean =>
    ownersOf(call, shared).includes(held.owner) && covers(held, resource);
  const local = await freshHoldings(services, resource, false);
  const holdsLocally = local.some((held) => isOwn(held, false));
  if (holdsLocally && !needsShared) return null;
  const shared = needsShared || services.shared.own.catchUp().holdersOf(resource).length > 0;
  const holdings = await freshHoldings(services, resource, shared);
  if (holdings.some((held) => isOwn(held, shared))) return null;

  const other = holdings.find(({ owner }) => !ownersOf(call, shared).includes(owner));
  const target = { resource, shared };
  const claim = claimCommand(call, target, { reason: action.verb, wait: !!other });
  const steps = [...joinCommands(call, target), claim];
  const holder = other ? `${other.owner} holds it` : "you do not hold it";
  const why = holdsLocally ? "yours is local, which other machines do not see" : holder;
  const what = `${shared ? "a shared claim" : "a claim"} on ${spelled}`;
  return `to ${action.verb} this you need ${what}, and ${why}. Run: ${steps.join(" && ")}`;
}

/** A push needs no claim. It only yields to another's, so it goes on while the relay is away. */
async function refusalOfPush(resource: Resource, call: ClaimCall): Promise<string | null> {
  const { services } = call;
  const { own, mirror } = services.shared;
  const lastHeard = (): Holding[] =>
    [own.catchUp(), mirror.table].flatMap((table) => table.holdersOf(resource));
  for (const shared of services.link.config ? [false, true] : [false]) {
    const holdings = await freshHoldings(services, resource, shared).catch(lastHeard);
    const other = holdings.find(({ owner }) => !ownersOf(call, shared).includes(owner));
    if (!other) continue;
    const target = { resource, shared };
    const claim = claimCommand(call, target, { reason: "push", wait: true });
    const steps = [...joinCommands(call, target), claim].join(" && ");
    return `this pushes to ${resource.spelled}, and ${other.owner} holds it. To wait your turn: ${steps}`;
  }
  return null;
}
