import {
  isActionable,
  isShared,
  type ProjectRecord,
  type Task,
  type TaskState,
  taskKey,
} from "../board/index.ts";
import { type Finding, found, MOST_NAMED } from "./finding.ts";

/** A board with more ready tasks than this is stuck only if it is paused. */
export const MOST_READY = 5_000;

const KINDS = [
  ["failed", "task_failed"],
  ["blocked", "task_blocked"],
  ["in_review", "task_in_review"],
] as const;

export interface BoardFacts {
  record: ProjectRecord;
  counts: Record<TaskState, number>;
  /** The first `most` tasks in a state, by number. */
  inState(state: TaskState, most: number): Iterable<Task>;
  /** The threads that could work on it, named as its tasks name them. */
  workers(): { address: string; capabilities: string[] }[];
}

type Obstacle = Pick<Finding, "cause" | "names">;

export function findOnBoard(board: BoardFacts, now: number): Finding[] {
  const { record, counts } = board;
  // Every server has a copy of a shared board.
  const scope: Partial<Finding> = isShared(record.key) ? { shared: true, told: "nothing" } : {};
  const findings = KINDS.filter(([state]) => counts[state] > 0).flatMap(([state, kind]) =>
    Array.from(board.inState(state, MOST_NAMED + 1), (task, place) =>
      found(kind, task.updatedAt, {
        ...scope,
        ...(place < MOST_NAMED
          ? { subject: taskKey(record.key, task.number), detail: detailOf(task) }
          : { subject: record.key, cause: "more", count: counts[state] - MOST_NAMED }),
      }),
    ),
  );
  const obstacle = obstacleOn(board);
  if (!obstacle) return findings;
  return [...findings, found("board_stuck", now, { ...scope, subject: record.key, ...obstacle })];
}

function detailOf({ title, reason }: Task): string {
  return reason === undefined ? title : `${title}: ${reason}`;
}

/** Why nobody can take any of a board's ready tasks, if that will not pass by itself. */
function obstacleOn(board: BoardFacts): Obstacle | undefined {
  const { record, counts } = board;
  if (counts.ready === 0 || counts.in_progress > 0) return undefined;
  if (record.paused) return { cause: "paused", names: [] };
  if (counts.ready > MOST_READY) return undefined;
  const workers = board.workers();
  let obstacle: Obstacle | undefined;
  for (const task of board.inState("ready", MOST_READY)) {
    // An epic is no work of its own.
    if (task.kind === "epic") continue;
    const its = obstacleTo(task, taskKey(record.key, task.number), workers);
    if (!its) return undefined;
    // What holds a task up is often another task, whose own obstacle is the one to remove.
    if (!obstacle || (obstacle.cause === "held_up" && its.cause !== "held_up")) obstacle = its;
  }
  return obstacle;
}

function obstacleTo(
  task: Task,
  key: string,
  workers: ReturnType<BoardFacts["workers"]>,
): Obstacle | undefined {
  const { assignee, requires = [], signal } = task;
  // Its start will come without anybody's help.
  if (!isActionable({ ...task, startAt: undefined, signal: undefined })) {
    return { cause: "held_up", names: [key] };
  }
  if (signal?.received === false) return { cause: "signal", names: [key, signal.name] };
  const allowed = workers.filter(({ address }) => address === (assignee ?? address));
  if (assignee !== undefined && allowed.length === 0) {
    return { cause: "assignee", names: [key, assignee] };
  }
  const isAble = allowed.some(({ capabilities }) =>
    requires.every((needed) => capabilities.includes(needed)),
  );
  if (isAble || requires.length === 0) return undefined;
  return { cause: "capability", names: [key, requires.join(" ")] };
}
