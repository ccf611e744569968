import { isClosed, type Task, type TaskSource } from "../../packages/base/core/board/index.ts";
import { Multimap } from "../../packages/base/core/index.ts";

/** Answers for the tasks that are not in memory. */
export type TaskArchive = Pick<TaskSource, "get" | "withUniqueKey">;

export function charsOf(value: unknown): number {
  return JSON.stringify(value)?.length ?? 0;
}

/** The tasks of a shared project that the relay has in memory: each open one, and some closed. */
export class TaskMemory implements TaskSource {
  readonly tasks = new Map<number, Task>();
  readonly closed = new Set<number>();
  chars = 0;
  /** Set only while a verb runs. The bus's own steps need no task that is not here. */
  archive: TaskArchive | undefined;
  private readonly byUniqueKey = new Map<string, number>();
  private readonly bySprint = new Multimap<string, number>();

  get openCount(): number {
    return this.tasks.size - this.closed.size;
  }

  get(number: number): Task | undefined {
    return this.tasks.get(number) ?? this.archive?.get(number);
  }

  isOpen(number: number): boolean {
    return this.tasks.has(number) && !this.closed.has(number);
  }

  withUniqueKey(uniqueKey: string): Task | undefined {
    const number = this.byUniqueKey.get(uniqueKey);
    return number === undefined ? this.archive?.withUniqueKey(uniqueKey) : this.get(number);
  }

  /** Whole only for a sprint that is running. */
  inSprint(name: string): number[] {
    return [...this.bySprint.get(name)].sort((a, b) => a - b);
  }

  put(task: Task): void {
    const { number, uniqueKey, sprint } = task;
    this.unindex(number);
    this.tasks.set(number, task);
    this.chars += charsOf(task);
    if (isClosed(task)) this.closed.add(number);
    if (uniqueKey !== undefined) this.byUniqueKey.set(uniqueKey, number);
    if (sprint !== undefined) this.bySprint.add(sprint, number);
  }

  delete(number: number): void {
    this.unindex(number);
    this.tasks.delete(number);
  }

  private unindex(number: number): void {
    const old = this.tasks.get(number);
    if (!old) return;
    this.chars -= charsOf(old);
    this.closed.delete(number);
    if (old.uniqueKey !== undefined) this.byUniqueKey.delete(old.uniqueKey);
    if (old.sprint !== undefined) this.bySprint.delete(old.sprint, number);
  }
}
