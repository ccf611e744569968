import {
  type ProjectName,
  parseProjectName,
  parseTaskName,
  parseUniqueKey,
} from "../core/board/index.ts";
import type { ClaimEvent } from "../core/claims/index.ts";
import type { InputOf } from "../protocol/index.ts";
import { type BoardHost, RunningVerb, type VerbCaller } from "./call.ts";
import type { BoardVerb } from "./changing.ts";
import { planningVerbs } from "./planning.ts";
import type { VerbName, VerbResult } from "./results.ts";
import { workVerbs } from "./work.ts";

// Every operation that changes a project. A local server and the relay both run this table.

const VERBS: { [Name in VerbName]: BoardVerb<InputOf<Name>, VerbResult<Name>> } = {
  ...planningVerbs,
  ...workVerbs,
};

export function isVerbName(name: string): name is VerbName {
  return Object.hasOwn(VERBS, name);
}

/** Such a verb only leases or waits. Reconciling undoes both if its reply is lost, so a repeat runs again. */
export function onlyLeases(name: VerbName): boolean {
  return name === "task.next" || name === "task.take";
}

export interface VerbOutcome<Name extends VerbName = VerbName> {
  result: VerbResult<Name>;
  notes: string[];
  /** What it did to the caller's own leases and waits. */
  events: ClaimEvent[];
}

/** Throws a `BusError` if it refuses, and has then changed nothing. */
export function runVerb<Name extends VerbName>(
  name: Name,
  input: InputOf<Name>,
  caller: VerbCaller,
  host: BoardHost,
): VerbOutcome<Name> {
  const call = new RunningVerb(caller, host);
  return { result: VERBS[name](input, call), notes: call.notes, events: call.events };
}

/** The project that a verb's input is about. */
export function projectIn(input: InputOf<VerbName>): ProjectName {
  return "project" in input ? parseProjectName(input.project) : parseTaskName(input.key);
}

/** The threads that a verb's input leaves work to, as they were typed. */
export function threadsIn(input: InputOf<VerbName>): string[] {
  if ("to" in input) return input.to === undefined ? [] : [input.to];
  const planned: object[] = "tasks" in input ? (input.tasks ?? []) : [input];
  const names = new Set<string>();
  for (const one of planned) {
    if ("assignee" in one && typeof one.assignee === "string") names.add(one.assignee);
  }
  return [...names];
}

/** The unique keys that a verb will look up, as they are stored. */
export function uniqueKeysIn(input: InputOf<VerbName>): string[] {
  const planned: object[] = "tasks" in input ? (input.tasks ?? []) : [input];
  return planned.flatMap((one) =>
    "unique_key" in one && typeof one.unique_key === "string" ? parseUniqueKey(one.unique_key) : [],
  );
}
