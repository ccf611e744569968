interface Entry<T> {
  at: number;
  item: T;
}

/**
 * Items by deadline, in a binary heap. Nothing is removed by hand: an item that `isCurrent`
 * disowns is skipped, and swept out whenever the heap has doubled.
 */
export class DeadlineQueue<T> {
  private heap: Entry<T>[] = [];
  private sweepAtSize = 1024;

  constructor(private readonly isCurrent: (item: T) => boolean) {}

  add(at: number, item: T): void {
    if (this.heap.length >= this.sweepAtSize) this.sweep();
    const entry = { at, item };
    let index = this.heap.length;
    while (index > 0) {
      const parentIndex = (index - 1) >> 1;
      const parent = this.heap[parentIndex];
      if (parent === undefined || parent.at <= at) break;
      this.heap[index] = parent;
      index = parentIndex;
    }
    this.heap[index] = entry;
  }

  shift(ms: number): void {
    for (const entry of this.heap) entry.at += ms;
  }

  /** The earliest deadline, or Infinity. */
  next(): number {
    for (let top = this.heap[0]; top !== undefined; top = this.heap[0]) {
      if (this.isCurrent(top.item)) return top.at;
      this.pop();
    }
    return Number.POSITIVE_INFINITY;
  }

  takeDue(now: number): T | undefined {
    return this.next() <= now ? this.pop() : undefined;
  }

  private pop(): T | undefined {
    const top = this.heap[0];
    const last = this.heap.pop();
    if (last === undefined || last === top) return top?.item;
    let index = 0;
    for (;;) {
      const left = this.heap[2 * index + 1];
      const right = this.heap[2 * index + 2];
      const child = left !== undefined && right !== undefined && right.at < left.at ? right : left;
      if (child === undefined || child.at >= last.at) break;
      this.heap[index] = child;
      index = 2 * index + (child === left ? 1 : 2);
    }
    this.heap[index] = last;
    return top?.item;
  }

  private sweep(): void {
    // A sorted array is a heap.
    this.heap = this.heap.filter(({ item }) => this.isCurrent(item)).sort((a, b) => a.at - b.at);
    this.sweepAtSize = Math.max(1024, 2 * this.heap.length);
  }
}
