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
  const heldUp = new Set<number>();
  let obstacle: Obstacle | undefined;
  for (const task of board.inState("ready", MOST_READY)) {
    // An epic is no work of its own.
    if (task.kind === "epic") continue;
    // A start will come without anybody's help, and a signal is an obstacle of its own.
    if (!isActionable({ ...task, startAt: undefined, signal: undefined })) {
      heldUp.add(task.number);
      continue;
    }
    const its = obstacleTo(task, taskKey(record.key, task.number), workers);
    if (!its) return undefined;
    obstacle ??= its;
  }
  return obstacle ?? holdUpOf(heldUp, board);
}

/** A blocker or a child of one of the `heldUp` tasks, which no worker will take as it stands. */
function holdUpOf(heldUp: Set<number>, board: BoardFacts): Obstacle | undefined {
  const [first] = heldUp;
  if (first === undefined) return undefined;
  const keyOf = (number: number): string => taskKey(board.record.key, number);
  for (const state of ["failed", "blocked", "in_review", "backlog"] as const) {
    for (const { number, blocks = [], parent } of board.inState(state, MOST_READY)) {
      const waiting = [...blocks, parent ?? 0].find((other) => heldUp.has(other));
      if (waiting) return { cause: "held_up", names: [keyOf(waiting), keyOf(number), state] };
    }
  }
  return { cause: "held_up", names: [keyOf(first)] };
}

function obstacleTo(
  task: Task,
  key: string,
  workers: ReturnType<BoardFacts["workers"]>,
): Obstacle | undefined {
  const { assignee, requires = [], signal, revision } = task;
  if (signal?.received === false) return { cause: "signal", names: [key, signal.name] };
  const allowed = workers.filter(({ address }) => address === (assignee ?? address));
  if (assignee !== undefined && allowed.length === 0) {
    return { cause: "assignee", names: [key, assignee] };
  }
  const isAble = allowed.some(({ capabilities }) =>
    requires.every((needed) => capabilities.includes(needed)),
  );
  if (isAble || requires.length === 0) return undefined;
  return { cause: "capability", names: [key, requires.join(" "), String(revision)] };
}
