import { detailOf, rowOf } from "../../packages/base/board/index.ts";
import type { BoardStep, Task } from "../../packages/base/core/board/index.ts";
import type { InputOf, view } from "../../packages/base/protocol/index.ts";
import type { BoardCall } from "./calls.ts";
import type { TaskRows } from "./task-rows.ts";

const CHILDREN_SHOWN = 50;

/** A task with its children, and a page of its comments: the newest, unless `after` is given. */
export function shownTask(
  { notes, caller }: BoardCall,
  rows: TaskRows,
  step: BoardStep,
  task: Task,
  { comments: most = 20, after }: InputOf<"task.show">,
): view.ShownTask {
  const total = task.comments ?? 0;
  const skipped = after ?? Math.max(0, total - most);
  const detail = detailOf(step, task, rows.commentsOn(task, most, skipped));
  const comments = detail.comments.map((one, at) => ({ number: skipped + at + 1, ...one }));
  const next = skipped + most < total ? skipped + most : null;
  if (next) notes.push(`there are more comments. For the next page, give: --after ${next}`);
  if (after === undefined && skipped > 0) {
    notes.push("there are earlier comments. To read from the first, add: --after 0");
  }

  const numbers = task.progress ? rows.childrenOf(task.number) : [];
  const children = numbers.slice(0, CHILDREN_SHOWN).map((number) => rowOf(step, step.get(number)));
  if (numbers.length > children.length) {
    const list = `task list --parent ${detail.key} --all --after ${children.at(-1)?.key}`;
    notes.push(`there are more children. For the rest, run: ${caller.program} ${list}`);
  }
  return { ...detail, comments, next, child_count: numbers.length, children };
}
