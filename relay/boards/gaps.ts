import { type BoardStep, isClosed, type Task } from "../../packages/base/core/board/index.ts";
import type { KeyedTask } from "../../packages/base/protocol/index.ts";
import type { TaskArchive } from "../state/index.ts";

const BLANK = { title: "", kind: "task", priority: "medium", createdAt: 0, updatedAt: 0 } as const;

/**
 * What a verb reads that is not in memory. It is given a blank closed task for each, so that one run
 * shows all that it needs. A run that has met a gap is then thrown away.
 */
export class Gaps implements TaskArchive {
  readonly tasks = new Set<number>();
  uniqueKeys = false;
  private readonly byUniqueKey: Map<string, KeyedTask> | undefined;

  constructor(
    private readonly mayExist: (number: number) => boolean,
    /** Those of the verb's unique keys that were used before. Undefined if that is not known. */
    usedKeys: KeyedTask[] | undefined,
  ) {
    this.byUniqueKey = usedKeys && new Map(usedKeys.map((task) => [task.uniqueKey, task]));
  }

  get wereMet(): boolean {
    return this.tasks.size > 0 || this.uniqueKeys;
  }

  get(number: number): Task | undefined {
    if (!this.mayExist(number)) return undefined;
    this.tasks.add(number);
    return { ...BLANK, number, state: "done", revision: 1 };
  }

  withUniqueKey(uniqueKey: string): Task | undefined {
    this.uniqueKeys ||= !this.byUniqueKey;
    const keyed = this.byUniqueKey?.get(uniqueKey);
    return keyed && { ...BLANK, ...keyed };
  }
}

/** The tasks that a rule may read while `task` is open, or that may read it while they are. */
export function neighboursOf({ blockedBy = [], blocks = [], workflow }: Task): number[] {
  const length = workflow ? workflow.last - workflow.first + 1 : 0;
  const members = Array.from({ length }, (_, index) => (workflow?.first ?? 0) + index);
  return [...blockedBy, ...blocks, ...members];
}

/** A task that opens again needs its neighbours in memory from then on, whether or not the verb read them. */
export function readAroundReopened(step: BoardStep): void {
  for (const { before, after } of step.tasks.values()) {
    if (!before || !isClosed(before) || isClosed(after)) continue;
    for (const number of neighboursOf(after)) step.get(number);
  }
}
