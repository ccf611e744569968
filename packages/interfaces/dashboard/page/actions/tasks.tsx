import type { VNode } from "preact";
import {
  isClosed,
  PRIORITIES,
  spellState,
  TASK_KINDS,
  type TaskState,
} from "../../../../base/core/board/index.ts";
import type { TaskReceipt, TaskRow } from "../../../../base/protocol/index.ts";
import { call } from "../api.ts";
import { useCall } from "../live.ts";
import { Prose } from "../parts/text.tsx";
import { ActionButton } from "./acting.tsx";
import type { PageAction } from "./dialog.tsx";
import { Choice, Line, Lines, ThreadField } from "./fields.tsx";

/** A task as the reader saw it. What needs a person comes without a revision. */
type SeenTask = Pick<TaskRow, "key" | "state"> &
  Partial<Pick<TaskRow, "revision" | "lease" | "assignee">>;

/** What it is called to make a task ready, from each state that allows it. */
const TO_READY: Partial<Record<TaskState, string>> = {
  backlog: "Make ready",
  in_review: "Send back",
  blocked: "Unblock",
  failed: "Retry",
  done: "Reopen",
  cancelled: "Reopen",
};

/** The task and revision that a change is for. It refuses if the task is no longer as it was seen. */
async function unchanged(seen: SeenTask): Promise<{ key: string; expected_revision: number }> {
  const { key, state, revision } = await call("task.show", { key: seen.key, comments: 1 });
  if (state === seen.state && revision === (seen.revision ?? revision)) {
    return { key, expected_revision: revision };
  }
  throw new Error(`${key} has changed, and is ${spellState(state)} now. Go back, and look again`);
}

function moved({ key, state }: TaskReceipt): string {
  return `${key} is ${spellState(state)}`;
}

function Evidence({ taskKey: key }: { taskKey: string }): VNode {
  const { title = "", evidence } = useCall("task.show", { key, comments: 1 }).data ?? {};
  return (
    <blockquote>
      <Prose text={evidence ? `${title}\nEvidence: ${evidence}` : title} />
    </blockquote>
  );
}

function approve(task: SeenTask): PageAction {
  return {
    verb: "Approve",
    title: `Approve ${task.key}?`,
    form: (
      <>
        <Evidence taskKey={task.key} />
        <p>It will be done, and work may start at once on the tasks that it blocks.</p>
      </>
    ),
    run: async (_, change) =>
      moved(await change("task.move", { ...(await unchanged(task)), state: "done" })),
  };
}

function makeReady(verb: string, task: SeenTask): PageAction {
  return {
    verb,
    title: `${verb}: ${task.key}`,
    form: (
      <>
        {task.state === "done" && <p>Its result and its evidence will be erased.</p>}
        <Lines name="text" label="Comment for its next worker" />
      </>
    ),
    async run({ text }, change) {
      const seen = await unchanged(task);
      // The comment goes first, since a worker that waits gets the task at once.
      if (text) await change("task.comment", { key: seen.key, text });
      return moved(await change("task.move", { ...seen, state: "ready" }));
    },
  };
}

function assign(task: SeenTask): PageAction {
  const { key, lease, assignee } = task;
  const verb = lease || assignee ? "Reassign" : "Assign";
  return {
    verb,
    title: `${verb} ${key}`,
    form: (
      <>
        <ThreadField name="to" label="To" isRequired={Boolean(lease)} />
        <p>
          {lease
            ? `${lease.holder} loses the lease, and cannot hand in what it has done.`
            : "Only that thread may then take it. With none, any may."}
        </p>
      </>
    ),
    async run({ to }, change) {
      await change("task.assign", { ...(await unchanged(task)), to, nobody: !to });
      return `${key} is for ${to ?? "anyone"}`;
    },
  };
}

function cancel(task: SeenTask): PageAction {
  const force = task.state === "in_progress";
  return {
    verb: "Cancel task",
    title: `Cancel ${task.key}?`,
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
      const input = { ...(await unchanged(task)), state: "cancelled", reason, force };
      return moved(await change("task.move", input));
    },
  };
}

/** What a person may do with a task in its state. */
export function TaskActions({ task }: { task: SeenTask }): VNode {
  const verb = TO_READY[task.state];
  const isStuck = task.state === "failed" || task.state === "blocked";
  return (
    <div class="actions">
      {task.state === "in_review" && <ActionButton action={approve(task)} isPrimary />}
      {verb && <ActionButton action={makeReady(verb, task)} isPrimary={isStuck} />}
      {!isClosed(task) && <ActionButton action={assign(task)} />}
      {!isClosed(task) && <ActionButton action={cancel(task)} />}
    </div>
  );
}

export function AddComment({ taskKey: key }: { taskKey: string }): VNode {
  const action: PageAction = {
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
  const action: PageAction = {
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

export function Resume({ project }: { project: string }): VNode {
  const action: PageAction = {
    verb: "Resume",
    title: `Resume ${project}?`,
    form: <p>Its ready tasks are handed out again, at once to those who wait.</p>,
    async run(_, change) {
      await change("task.resume", { project });
      return `${project} is no longer paused`;
    },
  };
  return <ActionButton action={action} />;
}
