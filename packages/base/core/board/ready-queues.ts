import { countBefore } from "../index.ts";
import { isActionable, PRIORITIES, type Task } from "./task.ts";

/** All that decides who may lease a task. */
export type Constraints = Pick<Task, "assignee" | "requires" | "labels" | "group">;

/** Tasks with one priority and the same constraints. */
interface Queue {
  name: string;
  /** From 1, in the order in which queues are made. */
  serial: number;
  constraints: Constraints;
  /** Lower is better. */
  priority: number;
  /** The numbers of its tasks, lowest first. Before `first` it has a 0 for each that has left. */
  numbers: number[];
  first: number;
}

function headOf({ numbers, first }: Queue): number {
  return numbers[first] ?? Number.POSITIVE_INFINITY;
}

/** Nearly every task enters at the end. */
function insert(queue: Queue, number: number): void {
  const { numbers } = queue;
  if (number > (numbers.at(-1) ?? 0)) numbers.push(number);
  else numbers.splice(placeIn(queue, number), 0, number);
}

/** Nearly every task leaves at the head, which moves no other until half have left. */
function remove(queue: Queue, number: number): void {
  if (number === headOf(queue)) queue.numbers[queue.first++] = 0;
  else queue.numbers.splice(placeIn(queue, number), 1);
  if (2 * queue.first < queue.numbers.length) return;
  queue.numbers.splice(0, queue.first);
  queue.first = 0;
}

function placeIn({ numbers }: Queue, number: number): number {
  return countBefore(numbers, (other) => other < number);
}

/**
 * The tasks of a project that can be leased. Those with the same priority and constraints share a
 * queue, and a worker looks only at the head of each. So it never reads past tasks that are not for
 * it, however many there are.
 */
export class ReadyQueues {
  queuesMade = 0;
  private readonly byName = new Map<string, Queue>();
  private readonly byTask = new Map<number, Queue>();
  /** By priority, then by head. It is kept sorted because each task may have a queue of its own. */
  private readonly sorted: Queue[] = [];
  private readonly bySerial: Queue[] = [];

  isEmpty(): boolean {
    return this.sorted.length === 0;
  }

  /** The queues that were made after `queuesMade` was `made`. */
  after(made: number): { constraints: Constraints }[] {
    return this.bySerial.slice(this.countUpTo(made));
  }

  /** The number of the oldest task of the best priority whose constraints `suit`. */
  best(suit: (constraints: Constraints) => boolean): number | undefined {
    const queue = this.sorted.find(({ constraints }) => suit(constraints));
    return queue && headOf(queue);
  }

  /** Puts a task in the queue that it belongs to now, if any. */
  update(task: Task): void {
    const { number } = task;
    const [from, to] = [this.byTask.get(number), isActionable(task) && this.queueFor(task)];
    if (from === to) return;
    if (from) this.change(from, number, remove);
    if (to) this.change(to, number, insert);
    if (to) this.byTask.set(number, to);
    else this.byTask.delete(number);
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
      serial: ++this.queuesMade,
      constraints: { assignee, group, requires, labels },
      priority: PRIORITIES.indexOf(priority),
      numbers: [],
      first: 0,
    };
    this.byName.set(name, queue);
    this.bySerial.push(queue);
    return queue;
  }

  /** Adds or removes a task, and keeps `sorted` in order. */
  private change(queue: Queue, number: number, how: typeof insert): void {
    if (number > headOf(queue)) return how(queue, number);
    if (queue.numbers.length > 0) this.sorted.splice(this.placeOf(queue), 1);
    how(queue, number);
    if (queue.numbers.length > 0) this.sorted.splice(this.placeOf(queue), 0, queue);
    else {
      this.byName.delete(queue.name);
      this.bySerial.splice(this.countUpTo(queue.serial) - 1, 1);
    }
  }

  private countUpTo(made: number): number {
    return countBefore(this.bySerial, ({ serial }) => serial <= made);
  }

  private placeOf(queue: Queue): number {
    const isBefore = (other: Queue): boolean =>
      (other.priority - queue.priority || headOf(other) - headOf(queue)) < 0;
    return countBefore(this.sorted, isBefore);
  }
}
