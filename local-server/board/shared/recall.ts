import { uniqueKeysIn, type VerbName } from "../../../packages/base/board/index.ts";
import type { Task } from "../../../packages/base/core/board/index.ts";
import { BusError, LIMITS } from "../../../packages/base/core/index.ts";
import type { InputOf, KeyedTask, RequestOf } from "../../../packages/base/protocol/index.ts";
import type { Connection } from "../../link/index.ts";
import type { Copies } from "../copies/index.ts";

/** The relay may forget a task again before the verb comes back, but not for ever. */
const FRUITLESS_TRIES = 5;

/** The relay keeps few closed tasks in memory. This brings it what one verb needs, from the copy. */
export class Recall {
  private readonly sent = new Set<number>();
  private readonly absent: number[] = [];
  private fruitless = 0;

  constructor(
    private readonly copies: Copies,
    private readonly project: string,
  ) {}

  /** What goes with the verb itself. The relay judges whether the copy is new enough. */
  fieldsFor(input: InputOf<VerbName>): Pick<RequestOf<"board">, "absent" | "uniqueKeys"> {
    const absent = this.absent.length > 0 ? this.absent : undefined;
    const wanted = uniqueKeysIn(input);
    const copy = wanted.length > 0 && this.copies.copyOf(this.project);
    if (!copy) return { absent };
    const found = wanted.flatMap((uniqueKey): KeyedTask[] => {
      const task = copy.project.source.withUniqueKey(uniqueKey);
      return task
        ? [{ uniqueKey, number: task.number, state: task.state, revision: task.revision }]
        : [];
    });
    return { absent, uniqueKeys: { ...copy.position, found } };
  }

  /** Catches the copy up, and sends the tasks with these numbers. */
  async supply(connection: Connection, numbers: number[]): Promise<void> {
    const { project, sent } = this;
    if (numbers.every((number) => sent.has(number)) && ++this.fruitless > FRUITLESS_TRIES) {
      throw new BusError("unavailable", `this server's copy of ${project} is behind. Try again`);
    }
    const copy = await this.copies.catchUp(project);
    const tasks: Task[] = [];
    for (const number of numbers) {
      sent.add(number);
      const task = copy.project.task(number);
      if (task) tasks.push(task);
      else this.absent.push(number);
    }
    const send = (some: Task[]): Promise<unknown> =>
      connection.request({ op: "recall", project, ...copy.position, tasks: some });
    await Promise.all(inFrames(tasks).map(send));
  }
}

function inFrames(tasks: Task[]): Task[][] {
  const frames: Task[][] = [];
  let roomChars = 0;
  for (const task of tasks) {
    const chars = JSON.stringify(task).length;
    if (chars > roomChars) {
      frames.push([]);
      roomChars = LIMITS.frameBytes;
    }
    frames.at(-1)?.push(task);
    roomChars -= chars;
  }
  return frames;
}
