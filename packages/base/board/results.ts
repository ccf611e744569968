import * as z from "zod";
import { view } from "../protocol/index.ts";

/** A server counts a project's tasks, and a sprint's, in its own rows. */
const [project, sprint] = [z.null(), z.object({ name: z.string() })];

const results = {
  "task.add": view.addedTask,
  "task.add-many": z.array(view.addedTask),
  "task.edit": view.taskReceipt,
  "task.move": view.taskReceipt,
  "task.assign": view.taskReceipt,
  "task.link": view.taskReceipt,
  "task.unlink": view.taskReceipt,
  "task.comment": view.taskReceipt,
  "task.retry": view.taskReceipt,
  "task.signal": view.taskReceipt,
  "task.next": view.nextResult,
  "task.take": view.nextResult,
  "task.done": view.doneResult,
  "task.done-many": view.doneMany,
  "task.review": view.taskReceipt,
  "task.release": view.taskReceipt,
  "task.pass": view.taskReceipt,
  "task.block": view.taskReceipt,
  "task.fail": view.taskReceipt,
  "task.unwait": z.object({ left: z.boolean() }),
  "task.pause": project,
  "task.resume": project,
  "task.cap": project,
  "task.sprint.add": sprint,
  "task.sprint.fill": sprint,
  "task.sprint.complete": sprint,
  "task.schedule.add": view.scheduleView,
  "task.schedule.remove": view.scheduleView,
};

/** The operations that change one project. */
export type VerbName = keyof typeof results;
export type VerbResult<Name extends VerbName> = z.infer<(typeof results)[Name]>;

export const VERB_RESULTS: { [Name in VerbName]: z.ZodType<VerbResult<Name>> } = results;
