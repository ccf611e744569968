import { BusError } from "../index.ts";
import { type Actor, parseSibling, parseWorker } from "./actor.ts";
import { parseChoice, parseTag } from "./fields.ts";
import { isActionable, isClosed, PRIORITIES, TASK_KINDS, TASK_STATES, type Task } from "./task.ts";

// A facet is one property of a task, written like `label:api`. Lists and searches filter by them.

export const FACET_NAMES = [
  "state",
  "kind",
  "priority",
  "assignee",
  "label",
  "sprint",
  "parent",
  "is",
] as const;
export type FacetName = (typeof FACET_NAMES)[number];

const QUALITIES = ["actionable", "open", "closed", "unassigned"] as const;

export function facetsOf(task: Task): string[] {
  const { state, kind, priority, assignee, labels = [], sprint, parent } = task;
  const facets = [
    `state:${state}`,
    `kind:${kind}`,
    `priority:${priority}`,
    assignee === undefined ? "is:unassigned" : `assignee:${assignee}`,
    isClosed(task) ? "is:closed" : "is:open",
    ...labels.map((label) => `label:${label}`),
  ];
  if (sprint !== undefined) facets.push(`sprint:${sprint}`);
  if (parent !== undefined) facets.push(`parent:${parent}`);
  if (isActionable(task)) facets.push("is:actionable");
  return facets;
}

/** `project` is the one that is searched, which a parent must be of. */
export function parseFacet(
  name: FacetName,
  text: string,
  actor: Actor,
  project: string | null,
): string {
  const what = `${name}:`;
  const values: Record<FacetName, () => string | number> = {
    state: (): string => parseChoice(what, text, TASK_STATES),
    kind: (): string => parseChoice(what, text, TASK_KINDS),
    priority: (): string => parseChoice(what, text, PRIORITIES),
    assignee: (): string => parseWorker(actor, project ?? "", text),
    label: (): string => parseTag(what, text),
    sprint: (): string => parseTag(what, text),
    parent: (): number => {
      if (project === null) throw new BusError("invalid", "parent: goes with --project");
      return parseSibling(actor, project, text);
    },
    is: (): string => parseChoice(what, text, QUALITIES),
  };
  return what + values[name]();
}
