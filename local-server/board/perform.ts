import {
  projectIn,
  runVerb,
  threadsIn,
  type VerbName,
  type VerbOutcome,
  type VerbResult,
} from "../../packages/base/board/index.ts";
import type { Actor } from "../../packages/base/core/board/index.ts";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { attempt, BusError, parseAddress } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import type { BoardCall, BoardHandler } from "./calls.ts";
import type { StoredProject } from "./projects.ts";
import type { SharedVerb } from "./shared/verbs.ts";
import { noteNamesakes } from "./task-claims.ts";

/** A verb that has run, in either scope. Its notes have been added to the call's. */
export interface Performed<Name extends VerbName> extends VerbOutcome<Name> {
  /** The project's key, as it is stored. */
  project: string;
  /** Or else the relay ran it, now or before the project was made local. */
  ranHere: boolean;
  actor: Actor;
  /** The project's rows, with this change in them. */
  rows(): StoredProject | Promise<StoredProject>;
  /** Gives back a lease that the caller never heard of. */
  withdraw(holding: Holding): void;
}

/** Runs a verb as the caller, on the project that its input names. */
export async function perform<Name extends VerbName>(
  name: Name,
  input: InputOf<Name>,
  call: BoardCall,
  sealHandoff?: SharedVerb<Name>["sealHandoff"],
): Promise<Performed<Name>> {
  const { board, copies, sharedVerbs, takenAnswers, threads } = call.services;
  const named = ownThreadsIn(input, call);
  // A host may have a thread that has yet to call us.
  const strangers = named.filter((thread) => !threads.get(thread));
  if (strangers.length > 0) await threads.refreshRecipients(strangers);
  const place = copies.find(projectIn(input), call.caller.program);
  // Nothing may come between finding a local project and changing it, as it may begin to move.
  if (place instanceof Promise) return place.then(() => perform(name, input, call, sealHandoff));

  const project = place.scope === "local" ? place.project.key : place.key;
  const actor = board.actorFor(project, call.caller);
  const { capabilities = [] } = (call.caller.thread && threads.get(call.thread())) || {};
  const caller = { actor, capabilities, threads: named.filter((one) => threads.isAtWork(one)) };
  const atRelay = place.scope === "local" ? takenAnswers.outcomeOf(name, call.turn) : undefined;
  // A verb that set out just behind this server's own `task unshare` is refused, and then runs here.
  const unlessTaken = (error: unknown): undefined => {
    const isRefusal = error instanceof BusError && ["conflict", "not_found"].includes(error.code);
    if (!isRefusal || !copies.isTakenHere(project)) throw error;
  };
  const outcome =
    place.scope === "local"
      ? (atRelay ?? runVerb(name, input, caller, board.hostOf(place.project)))
      : await sharedVerbs
          .run({ project, name, input, caller, sealHandoff }, call)
          .catch(unlessTaken);
  if (!outcome) return perform(name, input, call, sealHandoff);
  call.showsOnlyShared = place.scope === "shared";
  call.notes.push(...outcome.notes);
  for (const event of outcome.events) {
    if (event.type === "acquired") noteNamesakes(event.holding, place.scope === "shared", call);
  }

  const { result, notes, events } = outcome;
  const ranHere = place.scope === "local" && !atRelay;
  const rows = (): StoredProject | Promise<StoredProject> => {
    call.showsOnlyShared = false;
    return place.scope === "local" ? place.project : sharedVerbs.rowsOf(project);
  };
  const withdraw = (holding: Holding): void =>
    place.scope === "local"
      ? board.withdraw(place.project, holding)
      : sharedVerbs.withdraw(holding);
  return { result, notes, events, project, ranHere, actor, rows, withdraw };
}

/** The handler of a verb whose result is the whole answer. */
export function verb<Name extends VerbName>(
  name: Name,
): BoardHandler<InputOf<Name>, Promise<VerbResult<Name>>> {
  return async (input: InputOf<Name>, call: BoardCall): Promise<VerbResult<Name>> =>
    (await perform(name, input, call)).result;
}

/** A name that cannot be read is left for the verb to refuse, which knows whose it is. */
function ownThreadsIn(input: InputOf<VerbName>, call: BoardCall): string[] {
  return threadsIn(input).flatMap((typed) => {
    const address = attempt(() => parseAddress(typed, call.services.link.server));
    return address?.server === null ? address.thread : [];
  });
}
