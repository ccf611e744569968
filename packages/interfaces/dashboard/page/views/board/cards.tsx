import type { VNode } from "preact";
import { spellState } from "../../../../../base/core/board/index.ts";
import { oneLine } from "../../../../../base/core/index.ts";
import type { TaskRow } from "../../../../../base/protocol/index.ts";
import { TaskActions } from "../../actions/index.ts";
import { Who } from "../../parts/index.ts";
import { href } from "../../route.ts";

/** Its state, except that a ready task which nobody can take yet is waiting. */
export function StateTag({ task: { state, hindrance } }: { task: TaskRow }): VNode {
  return (
    <span class="tag task-state" data-state={state}>
      {hindrance ? "waiting" : spellState(state)}
    </span>
  );
}

function Summary({ task, showsState }: { task: TaskRow; showsState?: boolean }): VNode {
  const { key, title, kind, priority, lease, assignee, reason, hindrance, progress } = task;
  const why = hindrance ?? reason;
  return (
    <div>
      <a class="task" href={href("task", key)}>
        <span class="ref">{key}</span> {oneLine(title)}
      </a>
      {why && <p class="dim small">{oneLine(why)}</p>}
      <p class="marks small">
        {showsState && <StateTag task={task} />}
        {priority === "urgent" && <span class="tag bad">urgent</span>}
        {priority === "high" && <span class="tag warn">high</span>}
        {kind !== "task" && <span class="tag plain">{kind}</span>}
        {progress && <span class="dim">{`${progress.done} of ${progress.total} done`}</span>}
        {lease && <Who address={lease.holder} />}
        {!lease && assignee && (
          <span class="dim">
            for <Who address={assignee} />
          </span>
        )}
      </p>
    </div>
  );
}

/** A lane's tasks. */
export function Cards({ tasks, hasActions }: { tasks: TaskRow[]; hasActions: boolean }): VNode {
  return (
    <ol>
      {tasks.map((task) => (
        <li key={task.key} class="card">
          <Summary task={task} />
          {hasActions && <TaskActions task={task} />}
        </li>
      ))}
    </ol>
  );
}

/** A panel's tasks, in any state. */
export function TaskRows({ tasks }: { tasks: TaskRow[] }): VNode {
  return (
    <ol class="rows">
      {tasks.map((task) => (
        <li key={task.key} class="task-row">
          <Summary task={task} showsState />
          <TaskActions task={task} />
        </li>
      ))}
    </ol>
  );
}
