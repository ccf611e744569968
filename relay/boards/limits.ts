import { type BoardStep, isClosed, type TaskChange } from "../../packages/base/core/board/index.ts";
import { BusError, pastLimit } from "../../packages/base/core/index.ts";
import { charsOf, type SharedBoard, type SharedState } from "../state/index.ts";

// Boards are in the relay's memory beside the claims, and must not crowd those out.

export const SHARED_BOARD_LIMITS = {
  projects: 1_000,
  openTasks: 200_000,
  /** Of all boards: the tasks that are in memory, sprints and schedules, as JSON. */
  chars: 128 * 1024 * 1024,
  /** Of all logs: what has yet to be written as segments. */
  tailChars: 64 * 1024 * 1024,
} as const;

/** A reason for a move fits in this. */
const REASON_CHARS = 2_048;

export function sumOver(state: SharedState, measure: (board: SharedBoard) => number): number {
  let sum = 0;
  for (const board of state.boards.values()) sum += measure(board);
  return sum;
}

export function requireRoom(state: SharedState, spareChars: number = 0): void {
  if (!isFull(state, spareChars)) return;
  throw pastLimit("the open work on all shared boards", SHARED_BOARD_LIMITS.chars, "characters");
}

export function requireRoomForTasks({ header, memory }: SharedBoard, more: number): void {
  const { openTasks } = SHARED_BOARD_LIMITS;
  if (more > 0 && memory.openCount + more > openTasks) {
    throw pastLimit(header.project, openTasks, "open tasks");
  }
}

/** Work goes on when the boards are full, since that is what empties them. */
export function requireRoomFor(step: BoardStep, board: SharedBoard, state: SharedState): void {
  const added = step.lastNumber - board.project.record.lastNumber;
  requireRoomForTasks(board, added);
  if (!isFull(state, 0)) return;
  const addsRecord = step.events.some(({ type }) => type.endsWith(".added"));
  if (added > 0 || addsRecord || [...step.tasks.values()].some(grows)) requireRoom(state);
}

export function requireLogsArchived(state: SharedState): void {
  if (sumOver(state, ({ tailChars }) => tailChars) < SHARED_BOARD_LIMITS.tailChars) return;
  throw new BusError(
    "unavailable",
    "the relay cannot write the history of boards to its store, so nothing was changed. Its log says why",
  );
}

function isFull(state: SharedState, spareChars: number): boolean {
  return sumOver(state, ({ chars }) => chars) >= SHARED_BOARD_LIMITS.chars + spareChars;
}

function grows({ before, after }: TaskChange): boolean {
  const isWork = isClosed(after) || before?.holder !== after.holder;
  return !isWork && charsOf(after) > charsOf(before) + REASON_CHARS;
}
