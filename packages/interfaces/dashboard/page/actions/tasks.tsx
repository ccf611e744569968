import type { VNode } from "preact";
import {
  isClosed,
  PRIORITIES,
  spellState,
  TASK_KINDS,
  type TaskState,
} from "../../../../base/core/board/index.ts";
import type { TaskReceipt, TaskRow } from "../../../../base/protocol/index.ts";
import { ActionButton } from "./acting.tsx";
import type { Action } from "./dialog.tsx";
import { Choice, Line, Lines, ThreadField } from "./fields.tsx";

/** A task as the reader saw it. With its revision, an action is refused if it has changed since. */
interface SeenTask {
  taskKey: string;
  state: TaskState;
  revision?: number;
}

/** What it is called to make a task ready, from each state that allows it. */
const TO_READY: Partial<Record<TaskState, string>> = {
  backlog: "Make ready",
  in_review: "Send back",
  blocked: "Unblock",
  failed: "Retry",
  done: "Reopen",
  cancelled: "Reopen",
};

function moved({ key, state }: TaskReceipt): string {
  return `${key} is ${spellState(state)}`;
}

function approve({ taskKey: key, revision }: SeenTask): Action {
  return {
    verb: "Approve",
    title: `Approve ${key}?`,
    form: <p>It will be done, and work may start at once on the tasks that it blocks.</p>,
    run: async (_, change) =>
      moved(await change("task.move", { key, state: "done", expected_revision: revision })),
  };
}

function makeReady(verb: string, { taskKey: key, state, revision }: SeenTask): Action {
  return {
    verb,
    title: `${verb}: ${key}`,
    form: <Lines name="text" label="Comment for its next worker" />,
    async run({ text }, change) {
      // The comment goes first, since a worker that waits gets the task at once.
      if (text) await change("task.comment", { key, text });
      if (state === "failed") return moved(await change("task.retry", { key }));
      return moved(await change("task.move", { key, state: "ready", expected_revision: revision }));
    },
  };
}

function cancel({ taskKey: key, state, revision }: SeenTask): Action {
  const force = state === "in_progress";
  return {
    verb: "Cancel task",
    title: `Cancel ${key}?`,
    isHarsh: true,
    form: (
      <>
        <p>
          {force && "Its worker loses the lease, and cannot hand in what it has done. "}
          The tasks that it blocks no longer wait for it.
        </p>
        <Line name="reason" label="Reason" isRequired />
      </>
    ),
    async run({ reason }, change) {
      const input = { key, state: "cancelled", reason, force, expected_revision: revision };
      return moved(await change("task.move", input));
    },
  };
}

/** The moves that a person may make from a task's state. */
export function TaskActions(task: SeenTask): VNode {
  const verb = TO_READY[task.state];
  const isStuck = task.state === "failed" || task.state === "blocked";
  return (
    <>
      {task.state === "in_review" && <ActionButton action={approve(task)} isPrimary />}
      {verb && <ActionButton action={makeReady(verb, task)} isPrimary={isStuck} />}
      {!isClosed(task) && <ActionButton action={cancel(task)} />}
    </>
  );
}

export function Assign({ task }: { task: TaskRow }): VNode | null {
  const { key, lease, assignee, revision } = task;
  if (isClosed(task)) return null;
  const verb = lease || assignee ? "Reassign" : "Assign";
  const action: Action = {
    verb,
    title: `${verb} ${key}`,
    form: (
      <>
        <ThreadField name="to" label="To" isRequired={lease !== null} />
        <p>
          {lease
            ? `${lease.holder} loses the lease, and cannot hand in what it has done.`
            : "Only that thread may then take it. With none, any may."}
        </p>
      </>
    ),
    async run({ to }, change) {
      await change("task.assign", { key, to, nobody: !to, expected_revision: revision });
      return `${key} is for ${to ?? "anyone"}`;
    },
  };
  return <ActionButton action={action} />;
}

export function AddComment({ taskKey: key }: { taskKey: string }): VNode {
  const action: Action = {
    verb: "Comment",
    title: `Comment on ${key}`,
    form: <Lines name="text" label="Text" isRequired />,
    async run({ text = "" }, change) {
      await change("task.comment", { key, text });
      return `Commented on ${key}`;
    },
  };
  return <ActionButton action={action} />;
}

export function AddTask({ project }: { project: string }): VNode {
  const kinds = TASK_KINDS.filter((kind) => kind !== "subtask");
  const action: Action = {
    verb: "Add task",
    title: `Add a task to ${project}`,
    form: (
      <>
        <Line name="title" label="Title" isRequired />
        <Lines name="description" label="Description" />
        <div class="pair">
          <Choice name="kind" label="Kind" choices={kinds} value="task" />
          <Choice name="priority" label="Priority" choices={PRIORITIES} value="medium" />
        </div>
        <ThreadField name="assignee" label="Assignee" />
      </>
    ),
    async run({ title = "", description, kind, priority, assignee }, change) {
      const task = { project, title, description, kind, priority, assignee };
      return `Added ${(await change("task.add", task)).key}`;
    },
  };
  return <ActionButton action={action} isPrimary />;
}
