import { BusError, excerpt, pastLimit } from "../index.ts";
import { parseCondition } from "./conditions.ts";
import { fold } from "./fields.ts";
import { readTaskName } from "./keys.ts";
import { cycleError } from "./links.ts";
import { type Added, add, type TypedTask } from "./planning.ts";
import type { BoardStep } from "./step.ts";
import { BOARD_LIMITS } from "./task.ts";

export interface PlannedTask extends TypedTask {
  /** What the other tasks of this call call it. */
  name?: string;
  /** The name of the task that this one undoes, should the workflow fail. */
  compensates?: string;
}

interface Node {
  typed: PlannedTask;
  place: number;
  needs: Node[];
  added?: Added;
}

/** Adds tasks that may name each other, in any order. Answers in the order given. */
export function addGraph(step: BoardStep, tasks: PlannedTask[] = []): Added[] {
  if (tasks.length === 0) {
    throw new BusError("invalid", "there are no tasks: name a file of them with --file");
  }
  const compensated = tasks.some(({ compensates }) => compensates !== undefined);
  const limit = compensated ? BOARD_LIMITS.compensatedSteps : BOARD_LIMITS.tasksPerCall;
  if (tasks.length > limit) {
    throw pastLimit(compensated ? "a workflow with compensations" : "one call", limit, "tasks");
  }

  const nodes = tasks.map((typed, index): Node => ({ typed, place: index + 1, needs: [] }));
  const named = new Map<string, Node>();
  const find = (reference: string): Node | undefined => named.get(fold(reference));
  for (const node of nodes) {
    const { name } = node.typed;
    if (name === undefined) continue;
    if (find(name)) throw new BusError("invalid", `two tasks are named ${excerpt(name)}`);
    named.set(fold(name), node);
  }
  for (const node of nodes) node.needs = about(node, () => needsOf(node.typed, find));

  const first = step.lastNumber + 1;
  const resolve = (reference: string): number =>
    find(reference)?.added?.task.number ?? step.numberOf(reference);
  for (const node of inOrder(nodes)) {
    const { typed } = node;
    node.added = about(node, () => {
      if (typed.compensates === undefined) return add(step, typed, resolve);
      const added = add(step, { ...typed, backlog: true }, resolve);
      if (!added.duplicate) {
        step.note(added.task.number, { compensates: resolve(typed.compensates) });
      }
      return added;
    });
  }
  const added = nodes.flatMap((node) => node.added ?? []);
  if (compensated) bind(step, first, added);
  return added;
}

function needsOf(typed: PlannedTask, find: (reference: string) => Node | undefined): Node[] {
  const { blocked_by = [], parent, when, compensates } = typed;
  const waited = [...blocked_by, parent, when && parseCondition(when).reference];
  if (compensates !== undefined && (waited.some(Boolean) || !find(compensates))) {
    const rule = "names a step of the same call, and has no blocked_by, when or parent";
    throw new BusError("invalid", `a compensation ${rule}`);
  }
  return [...waited, compensates].flatMap((reference) => {
    if (reference === undefined) return [];
    const node = find(reference);
    if (!node && !readTaskName(reference)) {
      throw new BusError(
        "invalid",
        `${excerpt(reference)} is neither a name here nor a task's key`,
      );
    }
    if (node?.typed.compensates !== undefined) {
      throw new BusError("invalid", `${excerpt(reference)} is a compensation, which may never run`);
    }
    return node ?? [];
  });
}

/** Each node after those that it names, and otherwise as given. */
function inOrder(nodes: Node[]): Set<Node> {
  const ordered = new Set<Node>();
  const onPath = new Set<Node>();
  for (const root of nodes) {
    const path = [{ node: root, needs: root.needs.values() }];
    for (let top = path.at(-1); top; top = path.at(-1)) {
      onPath.add(top.node);
      const need: Node | undefined = top.needs.next().value;
      if (need === undefined) {
        ordered.add(top.node);
        onPath.delete(top.node);
        path.pop();
      } else if (onPath.has(need)) {
        const cycle = [...onPath, need].slice([...onPath].indexOf(need));
        throw cycleError(cycle.map(({ typed }) => excerpt(typed.name ?? "")));
      } else if (!ordered.has(need)) path.push({ node: need, needs: need.needs.values() });
    }
  }
  return ordered;
}

/** Makes the new tasks one workflow, which fails and is rolled back as a whole. */
function bind(step: BoardStep, first: number, added: Added[]): void {
  if (added.every(({ duplicate }) => duplicate)) return;
  if (added.some(({ duplicate }) => duplicate)) {
    throw new BusError(
      "conflict",
      "a part of this workflow exists already, by its unique_key. Give every task one, or none",
    );
  }
  const workflow = { first, last: step.lastNumber };
  for (const { task } of added) step.note(task.number, { workflow });
}

/** Says which of many tasks a refusal is about. */
function about<T>({ place, typed }: Node, work: () => T): T {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof BusError)) throw error;
    const which = `task ${place} (${excerpt(typed.name ?? typed.title)})`;
    throw new BusError(error.code, `nothing was added, because of ${which}: ${error.message}`);
  }
}
