import type { LeasedTask } from "../../base/protocol/index.ts";
import type { BaseClient } from "./base-client.ts";

/** Few enough for the server to start on the first call while the next is being made. */
const TASKS_PER_CALL = 16;

interface HandIn {
  key: string;
  token: number;
  result: unknown;
}

/** Which tasks a worker asks for, and for how long. */
export interface WantedTasks {
  project: string;
  ttl: string;
  labels: string[] | undefined;
}

/**
 * Hands in the results of several tasks in one call, which also brings the next tasks. A busy
 * worker drains a board much faster so than with a call for each task.
 */
export class HandIns {
  private tasks: HandIn[] = [];
  private answers: ((next: LeasedTask | null | undefined) => void)[] = [];

  constructor(
    private readonly client: BaseClient,
    private readonly wanted: WantedTasks,
  ) {}

  /**
   * Resolves to the next task, or null if there is none. Undefined: the call failed, perhaps for
   * another task's sake, so this one must be handed in by itself.
   */
  add(task: HandIn): Promise<LeasedTask | null | undefined> {
    return new Promise((resolve) => {
      this.answers.push(resolve);
      const count = this.tasks.push(task);
      if (count === TASKS_PER_CALL) this.send();
      else if (count === 1) process.nextTick(() => this.send());
    });
  }

  private send(): void {
    const { tasks, answers } = this;
    if (tasks.length === 0) return;
    [this.tasks, this.answers] = [[], []];
    void this.client
      .call("task.done-many", { ...this.wanted, tasks, next: true })
      .catch(() => undefined)
      .then((done) => {
        for (const [at, answer] of answers.entries()) answer(done && (done.claimed[at] ?? null));
      });
  }
}
