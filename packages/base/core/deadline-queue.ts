import Heap from "tinyqueue";

interface Entry<T> {
  at: number;
  item: T;
}

function byDeadline(a: Entry<unknown>, b: Entry<unknown>): number {
  return a.at - b.at;
}

/**
 * Items by deadline, in a binary heap. Nothing is removed by hand: an item that `isCurrent`
 * disowns is skipped, and swept out whenever the heap has doubled.
 */
export class DeadlineQueue<T> {
  private heap = new Heap<Entry<T>>([], byDeadline);
  private sweepAtSize = 1024;

  constructor(private readonly isCurrent: (item: T) => boolean) {}

  add(at: number, item: T): void {
    if (this.heap.length >= this.sweepAtSize) this.sweep();
    this.heap.push({ at, item });
  }

  shift(ms: number): void {
    for (const entry of this.heap.data) entry.at += ms;
  }

  /** The earliest deadline, or Infinity. */
  next(): number {
    for (let top = this.heap.peek(); top !== undefined; top = this.heap.peek()) {
      if (this.isCurrent(top.item)) return top.at;
      this.heap.pop();
    }
    return Number.POSITIVE_INFINITY;
  }

  takeDue(now: number): T | undefined {
    return this.next() <= now ? this.heap.pop()?.item : undefined;
  }

  private sweep(): void {
    const current = this.heap.data.filter(({ item }) => this.isCurrent(item));
    this.heap = new Heap(current, byDeadline);
    this.sweepAtSize = Math.max(1024, 2 * this.heap.length);
  }
}
