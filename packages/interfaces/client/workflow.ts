import type { Priority, TaskKind } from "../../base/core/board/index.ts";
import { BusError, excerpt } from "../../base/core/index.ts";
import type { ArgumentsOf } from "../../base/protocol/index.ts";

// This only writes the input of `task.add-many`. The board checks it, and runs it.

type ListedTask = NonNullable<ArgumentsOf<"task.add-many">["tasks"]>[number];

/** An earlier step by its name, or a task that is on the board already. */
type Reference<Step> = Step | { key: string };

interface StepCondition<Step> {
  step: Reference<Step>;
  /** Where in its result to look, such as `review.verdict`. Default: the whole result. */
  field?: string;
  equals: string | number | boolean | null;
}

type Naming = "name" | "blocked_by" | "parent" | "when" | "compensates";

/** The fields of `task.add` that name no other task. */
interface OwnFields<Signal extends string> extends Omit<ListedTask, Naming> {
  kind?: TaskKind;
  priority?: Priority;
  signal?: Signal;
}

interface StepFields<Step, Signal extends string> extends OwnFields<Signal> {
  blocked_by?: readonly Reference<Step>[];
  parent?: Reference<Step>;
  when?: StepCondition<Step>;
}

/** Names that are made at run time are left to the board to check. */
type Unused<Name, Used> = string extends Used ? Name : Exclude<Name, Used>;
type IfGiven<Signal, Name> = [Signal] extends [never] ? never : Name;

interface Chain {
  task: ListedTask & { name: string };
  before: Chain | undefined;
}

/** In a condition these would end the step's name. */
const OPERATORS = /[.=!<>~[]/;

/**
 * Steps that name only earlier ones, so they can form no cycle. It never changes: each method gives a
 * longer one. `Undo` are the names of its compensations, and `Waiting` of all that have a signal.
 */
export class Workflow<Step extends string, Undo extends string, Waiting extends string> {
  constructor(private readonly last?: Chain) {}

  step<Name extends string, Signal extends string = never>(
    name: Name & Unused<Name, Step | Undo>,
    { blocked_by, parent, when, ...fields }: StepFields<Step, Signal>,
  ): Workflow<Step | Name, Undo, Waiting | IfGiven<Signal, Name>> {
    const task: Chain["task"] = { ...fields, name };
    if (blocked_by !== undefined) task.blocked_by = blocked_by.map(spell);
    if (parent !== undefined) task.parent = spell(parent);
    if (when !== undefined) task.when = spellWhen(when);
    return new Workflow({ task, before: this.last });
  }

  /** A step that runs only to undo another, after the workflow has failed. No step can wait for it. */
  compensation<Name extends string, Signal extends string = never>(
    name: Name & Unused<Name, Step | Undo>,
    fields: OwnFields<Signal> & { compensates: Step },
  ): Workflow<Step, Undo | Name, Waiting | IfGiven<Signal, Name>> {
    return new Workflow({ task: { ...fields, name }, before: this.last });
  }

  /** The `tasks` of `task.add-many`. As JSON, the file of `bus task add-many`. */
  tasks(): Chain["task"][] {
    const tasks: Chain["task"][] = [];
    for (let link = this.last; link; link = link.before) tasks.push({ ...link.task });
    return tasks.reverse();
  }

  /** Each step's key, from the answer of `task.add-many`. */
  keysOf(added: readonly { key: string }[]): Record<Step | Undo, string> {
    const tasks = this.tasks();
    if (added.length !== tasks.length) {
      const counts = `${tasks.length} steps, and that answer has ${added.length} tasks`;
      throw new BusError("invalid", `this workflow has ${counts}`);
    }
    const keys = tasks.map(({ name }, place) => [name, added[place]?.key]);
    return Object.fromEntries(keys);
  }

  /** The input of `task.signal` that lets `step` go on. */
  signalFor(
    keys: Record<Waiting, string>,
    step: Waiting,
    payload?: unknown,
  ): ArgumentsOf<"task.signal"> {
    const name = this.tasks().find((task) => task.name === step)?.signal;
    if (name !== undefined) return { key: keys[step], name, payload };
    throw new BusError("invalid", `this workflow has no step ${excerpt(step)} with a signal`);
  }
}

/** Starts a workflow. To make its names in a loop, start with `workflow<string>()`. */
export function workflow<Name extends string = never>(): Workflow<Name, Name, Name> {
  return new Workflow();
}

function spell(reference: Reference<string>): string {
  return typeof reference === "string" ? reference : reference.key;
}

function spellWhen({ step, field, equals }: StepCondition<string>): string {
  if (typeof step === "string" && OPERATORS.test(step)) {
    const why = "a step that a condition reads has none of . = ! < > ~ [ in its name";
    throw new BusError("invalid", `rename ${excerpt(step)}: ${why}`);
  }
  const value = JSON.stringify(equals);
  if (value === undefined || (value === "null" && equals !== null)) {
    throw new BusError("invalid", `no result equals ${String(equals)}, which is not JSON`);
  }
  return `${spell(step)}${field === undefined ? "" : `.${field}`}=${value}`;
}
