import * as z from "zod";
import { LINK_TYPES, TASK_STATES } from "../../core/board/index.ts";
import type * as view from "../board-views.ts";
import { field, operation, optionalText, text, toggle } from "../operation.ts";
import {
  delayField,
  json,
  keyField as key,
  list,
  newTaskFields,
  parentField,
  planFields,
  plannedTask,
  projectField as project,
  taskChange,
} from "./task-fields.ts";

const REVISION = "The revision that you saw. If the task has changed since, this is refused";
const expected_revision = field(z.int().optional(), REVISION, { value: "N" });
const linkInput = z.strictObject({
  key,
  type: text("TYPE", LINK_TYPES.join(", ").replaceAll("_", "-")),
  other: text("OTHER", "The key of another task of the project"),
});

export const planningOperations = {
  "task.add": operation<view.AddedTask>()({
    summary: "Add a task",
    example: "AG --title backfill --priority high --blocked-by AG-1",
    access: "write",
    reach: "open",
    positionals: ["project"],
    input: z.strictObject({ project, ...newTaskFields }),
    // A child holds its parent up.
    widePart: ({ parent }) => parent !== undefined && "--parent",
  }),
  "task.add-many": operation<view.AddedTask[]>()({
    summary: "Add many tasks, or a whole workflow: all of them or none",
    example: "AG --file plan.json",
    access: "write",
    reach: "open",
    minor: true,
    positionals: ["project"],
    input: z.strictObject({
      project,
      file: optionalText("FILE", "A JSON array of tasks, or one task on each line"),
      tasks: field(z.array(plannedTask).optional(), "The tasks, which may name each other", {
        refusal: "put the tasks in a file, and name it with --file",
      }),
    }),
    widePart({ tasks = [] }) {
      const names = new Set(tasks.map(({ name }) => name));
      const adopts = tasks.some(({ parent }) => parent !== undefined && !names.has(parent));
      return adopts && "a parent from outside the plan";
    },
  }),
  "task.edit": taskChange({
    summary: "Change a task's fields; a list replaces the old one",
    example: "AG-2 --expected-revision 1 --priority urgent",
    reach: "wide",
    input: z.strictObject({
      key,
      expected_revision: field(z.int(), REVISION, { value: "N" }),
      title: optionalText("TEXT", "A new title"),
      ...planFields,
      delay: delayField,
      parent: parentField,
      clear: list("FIELD", "A field to empty, such as labels or parent"),
    }),
  }),
  "task.move": taskChange({
    summary: "Move a task to another state",
    example: "AG-2 cancelled --reason 'no longer needed'",
    positionals: ["key", "state"],
    reach: "wide",
    input: z.strictObject({
      key,
      state: text("STATE", TASK_STATES.join(", ")),
      reason: optionalText("TEXT", "Why"),
      force: toggle("Even if another thread has its lease; needs a reason, which that is told"),
      expected_revision,
    }),
  }),
  "task.assign": taskChange({
    summary: "Give a task to a thread, which revokes another's lease",
    example: "AG-2 --to thr_b",
    reach: "wide",
    input: z.strictObject({
      key,
      to: optionalText("THREAD", "The only thread that may take it"),
      nobody: toggle("Let anyone take it"),
      expected_revision,
    }),
  }),
  "task.link": taskChange({
    summary: "Link two tasks",
    example: "AG-1 blocks AG-2",
    positionals: ["key", "type", "other"],
    reach: "wide",
    input: linkInput,
  }),
  "task.unlink": taskChange({
    summary: "Remove a link",
    example: "AG-1 blocks AG-2",
    positionals: ["key", "type", "other"],
    reach: "wide",
    input: linkInput,
  }),
  "task.comment": taskChange({
    summary: "Comment on a task, whoever holds it",
    example: "AG-2 --text 'the old rows have no id'",
    reach: "open",
    input: z.strictObject({ key, text: text("TEXT", "The comment") }),
  }),
  "task.retry": taskChange({
    summary: "Make a failed task ready again, with all its attempts",
    example: "AG-2",
    reach: "wide",
    input: z.strictObject({ key }),
  }),
  "task.signal": taskChange({
    summary: "Send the signal that a task waits for",
    example: "AG-3 approved",
    positionals: ["key", "name"],
    reach: "wide",
    input: z.strictObject({
      key,
      name: text("NAME", "The signal's name"),
      payload: json("Data for the worker"),
    }),
  }),
};
