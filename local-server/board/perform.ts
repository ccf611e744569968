import {
  projectIn,
  runVerb,
  threadsIn,
  type VerbName,
  type VerbOutcome,
  type VerbResult,
} from "../../packages/base/board/index.ts";
import { type Actor, parseTaskName, withdrawLease } from "../../packages/base/core/board/index.ts";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { attempt, parseAddress } from "../../packages/base/core/index.ts";
import type { InputOf } from "../../packages/base/protocol/index.ts";
import { actorOf, type BoardCall, type BoardHandler } from "./calls.ts";
import type { StoredProject } from "./projects.ts";

/** A verb that has run, in either scope. Its notes have been added to the call's. */
export interface Performed<Name extends VerbName> extends VerbOutcome<Name> {
  /** The project's key, as it is stored. */
  project: string;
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
): Promise<Performed<Name>> {
  const { board, threads } = call.services;
  const named = ownThreadsIn(input, call);
  // A host may have a thread that has yet to call us.
  const strangers = named.filter((thread) => !threads.get(thread));
  if (strangers.length > 0) await threads.refreshRecipients(strangers);
  const { thread } = call.caller;
  const { capabilities = [] } = (thread && threads.get(call.thread())) || {};
  const atWork = named.filter(
    (one) => threads.isActive(one) && threads.get(one)?.activity !== "gone",
  );

  const actor = actorOf(call);
  const project = board.projects.require(projectIn(input), actor);
  const caller = { actor, capabilities, threads: atWork };
  const { result, notes, events } = runVerb(name, input, caller, board.hostOf(project));
  call.notes.push(...notes);
  const withdraw = ({ key, token }: Holding): void => {
    const { number } = parseTaskName(key);
    if (!project.isWritable) return;
    board.decide(
      project,
      (step) => step.holdingOf(number)?.token === token && withdrawLease(step, number),
    );
  };
  return {
    result,
    notes,
    events,
    project: project.key,
    actor,
    rows: (): StoredProject => project,
    withdraw,
  };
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
