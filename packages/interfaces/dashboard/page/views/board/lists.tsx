import type { VNode } from "preact";
import { isClosed, readTaskName, splitProject } from "../../../../../base/core/board/index.ts";
import { formatAddress } from "../../../../../base/core/index.ts";
import type { ArgumentsOf, ProjectView, TaskRow } from "../../../../../base/protocol/index.ts";
import { call } from "../../api.ts";
import { type Live, useCall, useLive } from "../../live.ts";
import { Loaded, PAGE_ROWS, Panel, Turn } from "../../parts/index.ts";
import { currentRoute } from "../../route.ts";
import { TaskRows } from "./cards.tsx";
import { countIn, LANE_TITLES, type Lane } from "./lanes.tsx";

interface TaskPage {
  tasks: TaskRow[];
  /** Where the following page starts. */
  next: string | number | null;
}

interface ListProps {
  title: string;
  count?: number | undefined;
  live: Live<TaskPage>;
  /** The parameter of the link that says where a page starts. */
  startsAt: "after" | "skip";
}

function TaskList({ title, count, live, startsAt }: ListProps): VNode {
  const [isLater, next] = [Boolean(currentRoute().params[startsAt]), live.data?.next];
  return (
    <Panel id="tasks" title={title} count={count}>
      <Loaded live={live}>
        {({ tasks }): VNode =>
          tasks.length > 0 ? <TaskRows tasks={tasks} /> : <p class="empty">No such task.</p>
        }
      </Loaded>
      {(isLater || next) && (
        <footer>
          {isLater && <Turn text="First" to={{ [startsAt]: "" }} />}
          {next && <Turn text="Next" to={{ [startsAt]: String(next) }} />}
        </footer>
      )}
    </Panel>
  );
}

function useTaskList(filter: ArgumentsOf<"task.list">): Live<TaskPage> {
  return useCall("task.list", { ...filter, after: currentRoute().params.after, n: PAGE_ROWS });
}

function filterFor(lane: Lane): ArgumentsOf<"task.list"> {
  if (lane === "waiting") return { hindered: true };
  if (lane === "ready") return { actionable: true };
  return { states: [lane], newest: isClosed({ state: lane }) };
}

export function LaneList({ project, lane }: { project: ProjectView; lane: Lane }): VNode {
  const live = useTaskList({ project: project.key, ...filterFor(lane) });
  const count = countIn(project, lane);
  return <TaskList title={LANE_TITLES[lane]} count={count} live={live} startsAt="after" />;
}

export function ChildList({ parent }: { parent: string }): VNode {
  const live = useTaskList({ parent, all: true });
  return <TaskList title={`Children of ${parent}`} live={live} startsAt="after" />;
}

/** The task that `typed` names, by its key or by its number in `project`. */
async function named(typed: string, project: string, signal: AbortSignal): Promise<TaskRow[]> {
  const { project: name, server } = splitProject(project);
  const key = /^\d+$/.test(typed) ? formatAddress(`${name}-${typed}`, server) : typed;
  if (!readTaskName(key)) return [];
  // A word such as utf-8 only looks like a key.
  return call("task.show", { key, comments: 1 }, signal).then(
    (task) => [task],
    () => [],
  );
}

interface FoundProps {
  typed: string;
  project: string;
  skip: number;
}

async function find(
  { typed, project, skip: offset }: FoundProps,
  signal: AbortSignal,
): Promise<TaskPage> {
  // The last word may be half typed.
  const query = /(?:^|\s)[\p{L}\p{N}]+$/u.test(typed) ? `${typed}*` : typed;
  const [exact, { tasks, next }] = await Promise.all([
    named(typed, project, signal),
    call("task.search", { query, offset, n: PAGE_ROWS }, signal),
  ]);
  const others = tasks.filter(({ key }) => key !== exact[0]?.key);
  return { tasks: offset === 0 ? [...exact, ...others] : others, next };
}

export function FoundList(sought: FoundProps): VNode {
  const live = useLive((signal) => find(sought, signal), [sought]);
  const count = live.data?.next === null ? sought.skip + live.data.tasks.length : undefined;
  return <TaskList title="Found on all boards" count={count} live={live} startsAt="skip" />;
}
