import type { VNode } from "preact";
import type { TaskState } from "../../../../../base/core/board/index.ts";
import type { ProjectView, TaskRow } from "../../../../../base/protocol/index.ts";
import { call } from "../../api.ts";
import { useLive } from "../../live.ts";
import { Loaded, More, Panel } from "../../parts/index.ts";
import { href } from "../../route.ts";
import { Cards } from "./cards.tsx";

const CARDS = 6;

/** One for each state, but the ready tasks that nobody can take yet have their own. */
export type Lane = TaskState | "waiting";

export const LANE_TITLES: Record<Lane, string> = {
  failed: "Failed",
  blocked: "Blocked",
  in_review: "In review",
  backlog: "Backlog",
  waiting: "Waiting",
  ready: "Ready",
  in_progress: "In progress",
  done: "Done",
  cancelled: "Cancelled",
};

const NEED_A_PERSON: Lane[] = ["failed", "blocked", "in_review"];
const FLOW: Lane[] = ["backlog", "waiting", "ready", "in_progress", "done", "cancelled"];
const SHOWN_EMPTY: Lane[] = ["ready", "in_progress", "done"];

export function laneNamed(name: string | undefined): Lane | undefined {
  return [...NEED_A_PERSON, ...FLOW].find((lane) => lane === name);
}

export function countIn({ counts, hindered }: ProjectView, lane: Lane): number {
  if (lane === "waiting") return hindered;
  return lane === "ready" ? counts.ready - hindered : counts[lane];
}

function laneOf({ state, hindrance }: TaskRow): Lane {
  return hindrance ? "waiting" : state;
}

async function readCards(
  project: string,
  hasWaiting: boolean,
  signal: AbortSignal,
): Promise<TaskRow[]> {
  const { columns } = await call("task.board", { project, n: CARDS }, signal);
  const others = columns.flatMap(({ tasks }) => tasks).filter(({ hindrance }) => !hindrance);
  if (!hasWaiting) return others;
  const waiting = await call("task.list", { project, hindered: true, n: CARDS }, signal);
  return [...others, ...waiting.tasks];
}

export function Lanes({ project }: { project: ProjectView }): VNode {
  const [key, hasWaiting] = [project.key, project.hindered > 0];
  const live = useLive((signal) => readCards(key, hasWaiting, signal), [key, hasWaiting]);
  const draw = (lane: Lane): VNode | null => {
    const count = countIn(project, lane);
    if (count === 0 && !SHOWN_EMPTY.includes(lane)) return null;
    const tasks = live.data?.filter((task) => laneOf(task) === lane) ?? [];
    const link = href("board", key, { state: lane });
    return (
      <div key={lane} data-state={lane}>
        <Panel
          id={lane}
          title={LANE_TITLES[lane]}
          count={count}
          link={link}
          empty={!count && "None"}
        >
          <Cards tasks={tasks} hasActions={NEED_A_PERSON.includes(lane)} />
          <More count={count - tasks.length} link={link} />
        </Panel>
      </div>
    );
  };
  return (
    <Loaded live={live}>
      {(): VNode => (
        <>
          <div class="lanes wide">{NEED_A_PERSON.map(draw)}</div>
          <div class="lanes">{FLOW.map(draw)}</div>
        </>
      )}
    </Loaded>
  );
}
