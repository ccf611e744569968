import { DeadlineQueue } from "../deadline-queue.ts";
import { countBefore } from "../sorted.ts";
import { isActionable, PRIORITIES, type Task } from "./task.ts";

/** All that decides who may lease a task. */
export type Constraints = Pick<Task, "assignee" | "requires" | "labels" | "group">;

const EMPTY = Number.POSITIVE_INFINITY;

interface Queue {
  name: string;
  constraints: Constraints;
  /** Lower is better. */
  priority: number;
  /** The numbers of its tasks, lowest first. */
  numbers: DeadlineQueue<number>;
  head: number;
}

/**
 * The tasks of a project that can be leased. Those with the same priority and constraints share a
 * queue, and a worker looks only at the head of each. So it never reads past tasks that are not for
 * it, however many there are.
 */
export class ReadyQueues {
  private readonly byName = new Map<string, Queue>();
  private readonly byTask = new Map<number, Queue>();
  /** By priority, then by head. It is kept sorted because each task may have a queue of its own. */
  private readonly sorted: Queue[] = [];

  /** The number of the oldest task of the best priority whose constraints `suit`. */
  best(suit: (constraints: Constraints) => boolean): number | undefined {
    return this.sorted.find(({ constraints }) => suit(constraints))?.head;
  }

  /** Puts a task in the queue that it belongs to now, if any. */
  update(task: Task): void {
    const { number } = task;
    const [from, to] = [this.byTask.get(number), isActionable(task) && this.queueFor(task)];
    if (from === to) return;
    if (from) {
      this.byTask.delete(number);
      this.resort(from);
    }
    if (to) {
      this.byTask.set(number, to);
      to.numbers.add(number, number);
      this.resort(to);
    }
  }

  private queueFor({ priority, assignee, group, requires, labels }: Task): Queue {
    const isForAll = !assignee && !group && !requires && !labels;
    const name = isForAll
      ? priority
      : JSON.stringify([priority, assignee, group, requires, labels]);
    const known = this.byName.get(name);
    if (known) return known;
    const queue: Queue = {
      name,
      constraints: { assignee, group, requires, labels },
      priority: PRIORITIES.indexOf(priority),
      numbers: new DeadlineQueue((number) => this.byTask.get(number) === queue),
      head: EMPTY,
    };
    this.byName.set(name, queue);
    return queue;
  }

  private resort(queue: Queue): void {
    const head = queue.numbers.next();
    if (head === queue.head) return;
    if (queue.head !== EMPTY) this.sorted.splice(this.countAhead(queue), 1);
    queue.head = head;
    if (head === EMPTY) this.byName.delete(queue.name);
    else this.sorted.splice(this.countAhead(queue), 0, queue);
  }

  private countAhead({ priority, head }: Queue): number {
    return countBefore(
      this.sorted,
      (other) => (other.priority - priority || other.head - head) < 0,
    );
  }
}
