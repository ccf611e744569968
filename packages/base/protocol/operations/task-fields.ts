import * as z from "zod";
import { BOARD_LIMITS, PRIORITIES, TASK_KINDS } from "../../core/board/index.ts";
import type { TaskReceipt } from "../board-views.ts";
import { jsonValue } from "../input.ts";
import {
  field,
  type Operation,
  optionalText,
  type Reach,
  text,
  toggle,
  type Verb,
} from "../operation.ts";

export function list(
  value: string,
  description: string,
  flag?: string,
): z.ZodOptional<z.ZodArray<z.ZodString>> {
  return field(z.array(z.string()).optional(), description, { value, flag });
}

export function json(description: string): z.ZodOptional<z.ZodUnknown> {
  return field(jsonValue.optional(), description, { value: "JSON" });
}

/** A change to the task `key`, which is answered with that task's new state and revision. */
export function taskChange<Input extends z.ZodObject>(
  verb: Verb<Input> & { reach: Reach },
): Operation<Input, TaskReceipt> {
  return { access: "write", minor: true, positionals: ["key"], ...verb };
}

export const ownProjectField = text("PROJECT", "The key of a project of this server, such as AG");
export const projectField = text("PROJECT", "A project's key, such as AG, or AG@server");
export const keyField = text("KEY", "A task's key, such as AG-12, or AG-12@server");

export const planFields = {
  kind: optionalText("KIND", `${TASK_KINDS.join(", ")} (default task)`),
  priority: optionalText("PRIORITY", `${PRIORITIES.join(", ")} (default medium)`),
  description: optionalText("TEXT", "What is to be done"),
  acceptance: list("TEXT", "A criterion that the work must meet"),
  labels: list("LABEL", "A label", "label"),
  estimate: field(z.number().min(0).max(1e6).optional(), "Its size, in any unit", { value: "N" }),
  payload: json("Data for the worker"),
  requires: list("CAPABILITY", "A capability that the worker must have declared"),
  group: optionalText("NAME", "A group, whose tasks in progress can be capped"),
  attempts: field(
    z.int().min(1).max(BOARD_LIMITS.attempts).optional(),
    "How often it is tried before it has failed (default 3)",
    { value: "N" },
  ),
  backoff: optionalText("DURATION", "The pause after a first failure, which doubles (default 10s)"),
};

export const titleField = text("TEXT", "One line that says what it is");
export const assigneeField = optionalText("THREAD", "The only thread that may take it");
export const delayField = optionalText("DURATION|DATE", "Start no sooner than this");
export const parentField = optionalText("KEY", "The epic or task that it is a part of");

export const newTaskFields = {
  title: titleField,
  ...planFields,
  assignee: assigneeField,
  delay: delayField,
  parent: parentField,
  backlog: toggle("Keep it in the backlog; otherwise it is ready"),
  unique_key: optionalText("TEXT", "If a task of the project ever had this, add nothing"),
  blocked_by: list("KEY", "A task that must be done or cancelled first"),
  when: optionalText("KEY[.FIELD]=VALUE", "Run after that task, and only on this result"),
  signal: optionalText("NAME", "Wait for this signal"),
};

export const plannedTask = z.strictObject({
  ...newTaskFields,
  name: optionalText("NAME", "What blocked_by, parent, when and compensates call this task"),
  compensates: optionalText("NAME", "Run only to undo that step, after another has failed"),
});
