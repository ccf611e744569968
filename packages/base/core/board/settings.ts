import { BusError, pastLimit } from "../index.ts";
import { parseTag } from "./fields.ts";
import type { ProjectRecord } from "./records.ts";
import type { BoardStep } from "./step.ts";
import { BOARD_LIMITS } from "./task.ts";

export function configure(step: BoardStep, changed: Partial<ProjectRecord>): void {
  const value = { ...step.project.record, ...changed };
  step.write({ table: "project", value }, "project.changed", changed);
  step.mayHaveWork = true;
}

/** Caps the tasks in progress, of the project or of one group. */
export function cap(
  step: BoardStep,
  typed: { most?: number; group?: string; none?: boolean },
): void {
  const { most } = typed;
  if ((most === undefined) !== !!typed.none) {
    throw new BusError("invalid", "give either a number or --none");
  }
  if (typed.group === undefined) return configure(step, { cap: most ?? null });
  const group = parseTag("--group", typed.group);
  const others = step.project.record.groupCaps.filter((capped) => capped.group !== group);
  if (most !== undefined && others.length >= BOARD_LIMITS.groupCaps) {
    throw pastLimit("one more capped group", BOARD_LIMITS.groupCaps, "in a project");
  }
  configure(step, { groupCaps: most === undefined ? others : [...others, { group, most }] });
}
