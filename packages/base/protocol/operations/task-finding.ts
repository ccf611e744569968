import * as z from "zod";
import type { TaskState } from "../../core/board/index.ts";
import type * as view from "../board-views.ts";
import { field, operation, optional, optionalText, pageInput, text, toggle } from "../operation.ts";
import { keyField as key, list, projectField as project } from "./task-fields.ts";

const count = (description: string): z.ZodOptional<z.ZodInt> =>
  field(z.int().min(1).max(1_000).optional(), description, { value: "N" });

const savedName = text("NAME", "The name of the search");

export const findingOperations = {
  "task.list": operation<view.TaskPage>()({
    summary: "List tasks; the open ones, unless you say otherwise",
    example: "AG --state failed",
    access: "read",
    reach: "open",
    positionals: ["project"],
    input: z.strictObject({
      project: optionalText("PROJECT", "A project's key (default: all, local and shared)"),
      states: list("STATE", "In this state, or another that you give", "state"),
      all: toggle("Also those that are done or cancelled"),
      kind: optionalText("KIND", "Of this kind"),
      priority: optionalText("PRIORITY", "Of this priority"),
      assignee: optionalText("THREAD", "Assigned to this thread"),
      labels: list("LABEL", "With this label", "label"),
      sprint: optionalText("NAME", "In this sprint"),
      parent: optionalText("KEY", "Children of this task"),
      actionable: toggle("Only those that could be leased now"),
      hindered: toggle("Only those that are ready, but wait for a blocker, a start or the like"),
      newest: toggle("The newest first"),
      after: optionalText("KEY", "The page that follows this task"),
      n: count("How many (default 50)"),
    }),
  }),
  "task.board": operation<view.TaskBoard>()({
    summary: "Show a project by state, in columns that fit the terminal",
    example: "AG",
    access: "read",
    reach: "open",

    positionals: ["project"],
    input: z.strictObject({ project, n: count("How many tasks of each state (default 5)") }),
  }),
  "task.show": operation<view.ShownTask>()({
    summary: "Show a task in full, with its children and comments",
    example: "AG-2",
    access: "read",
    reach: "open",
    positionals: ["key"],
    input: z.strictObject({
      key,
      comments: count("How many comments (default 20); the newest, unless you give --after"),
      after: optional(
        "N",
        z.int().min(0),
        "The comments that follow this one; 0 starts at the first",
      ),
    }),
  }),
  "task.search": operation<view.SearchPage>()({
    summary: "Search titles, descriptions and comments",
    example: "'\"rate limit\" OR throttl* -label:docs is:actionable'",
    access: "read",
    reach: "open",
    positionals: ["query"],
    input: z.strictObject({
      query: optionalText(
        "QUERY",
        'Words, "a phrase", prefix*, a OR b, -not, state: kind: priority: assignee: label: sprint: is:actionable',
      ),
      project: optionalText("PROJECT", "Only in this project"),
      saved: optionalText("NAME", "Run a saved search, in place of a query"),
      offset: field(z.int().min(0).optional(), "Skip this many", { value: "N" }),
      n: count("How many (default 20)"),
    }),
  }),
  "task.history": operation<view.TaskHistory>()({
    summary: "What happened to a task, from the event stream",
    example: "AG-2",
    access: "read",
    reach: "open",
    minor: true,
    positionals: ["key"],
    input: z.strictObject({ key, n: count("How many of the newest events (default 100)") }),
  }),
  "task.workflow": operation<{ from: TaskState; to: string; by: string }[]>()({
    summary: "Print the moves between states",
    access: "read",
    reach: "open",
    minor: true,
    input: z.strictObject({}),
  }),
  "task.saved.add": operation<view.SavedSearch>()({
    summary: "Save a search under a name, or replace it",
    example: "fires 'kind:bug priority:urgent is:open'",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["name", "query"],
    input: z.strictObject({
      name: savedName,
      query: text("QUERY", "As for task search"),
      project: optionalText("PROJECT", "Only in this project"),
    }),
  }),
  "task.saved.list": operation<view.SavedSearch[]>()({
    summary: "List the saved searches",
    access: "read",
    reach: "open",
    minor: true,
    input: pageInput,
  }),
  "task.saved.remove": operation<view.SavedSearch>()({
    summary: "Forget a saved search",
    example: "fires",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["name"],
    input: z.strictObject({ name: savedName }),
  }),
};
