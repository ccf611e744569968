import {
  BOARD_LIMITS,
  type BoardChange,
  BoardStep,
  BUS_ACTOR,
  hasOpenChildren,
  isClosed,
  occurrenceAfter,
  planning,
  type Task,
} from "../../packages/base/core/board/index.ts";
import type { Step } from "../../packages/base/core/claims/index.ts";
import { attempt, BusError, LIMITS } from "../../packages/base/core/index.ts";
import type { RequestOf } from "../../packages/base/protocol/index.ts";
import type { SharedBoard } from "../state/index.ts";
import { neighboursOf } from "./gaps.ts";

// The rules trust a board, and every server stores its log. So what a server sends of one is checked.

/** A caller's own data, within the records that hold it. */
const LEVELS = LIMITS.jsonLevels + 8;
const HIGHEST_NUMBER = 999_999_999;

function check(holds: unknown, fault: string): asserts holds {
  if (!holds) throw new BusError("invalid", `the relay refuses this copy of the project: ${fault}`);
}

function isShallow(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return levels > 0 && Object.values(value).every((part) => isShallow(part, levels - 1));
}

export function checkTask(task: Task): void {
  const { number, state, holder, kind, workflow, revision } = task;
  const length = workflow ? workflow.last - workflow.first : 0;
  const isSound =
    number >= 1 &&
    revision >= 1 &&
    (state === "in_progress") === (holder !== undefined) &&
    (kind !== "epic" || holder === undefined) &&
    !(isClosed(task) && hasOpenChildren(task)) &&
    length >= 0 &&
    length < BOARD_LIMITS.compensatedSteps &&
    isShallow(task, LEVELS);
  check(isSound, `task ${number} contradicts itself`);
}

export function checkChunk(board: SharedBoard, chunk: RequestOf<"upload">): void {
  const { tasks, records, events } = chunk;
  check(isShallow([records, events], LEVELS), "it is nested too deep");
  let { lastNumber } = board.project.record;
  for (const change of records) {
    check(isOf(board.header.project, change), `a ${change.table} does not belong in it`);
    if (change.table !== "project") continue;
    check(change.value.lastNumber >= lastNumber, "its last number falls");
    lastNumber = change.value.lastNumber;
  }
  check(lastNumber <= HIGHEST_NUMBER, "its last number is too high");
  const numbers = new Set<number>();
  for (const task of tasks) {
    const { number } = task;
    checkTask(task);
    check(number <= lastNumber, `task ${number} is past the project's last number`);
    check(!numbers.has(number) && !board.memory.tasks.has(number), `task ${number} comes twice`);
    numbers.add(number);
  }
}

function isOf(project: string, change: BoardChange): boolean {
  if (change.table === "project") return change.value.key === project;
  if (change.table === "sprint") return change.value.project === project;
  if (change.table !== "schedule") return change.table === "comment";
  return change.value?.project === project && change.value.name === change.name;
}

/** Whether the bus's own steps will find all that they read. */
export function checkWhole({ header, memory, project }: SharedBoard, claims: Step): void {
  check(header.seq > 0, "it is empty");
  const isOpen = (number: number): boolean => memory.isOpen(number);
  for (const task of memory.tasks.values()) {
    if (isClosed(task)) continue;
    const { number, parent, condition, blockedBy = [], openBlockers = 0 } = task;
    const isLinked =
      neighboursOf(task).every((neighbour) => memory.tasks.has(neighbour)) &&
      blockedBy.every((blocker) => memory.tasks.get(blocker)?.blocks?.includes(number)) &&
      blockedBy.filter(isOpen).length === openBlockers &&
      (!condition || blockedBy.includes(condition.blocker)) &&
      (parent === undefined || isOpen(parent));
    check(isLinked, `task ${number} and those that it names do not agree`);
  }
  for (const schedule of project.schedules.values()) {
    // This step is never committed.
    const step = new BoardStep(project, claims, BUS_ACTOR);
    const tried = attempt(() => [
      occurrenceAfter(schedule, step.now),
      planning.add(step, schedule.task),
    ]);
    check(tried, `the schedule ${schedule.name} cannot run`);
  }
}
