// V8 allocates the tables of a long-lived Map or Set as old objects, and a table that it has
// discarded keeps its entries from being collected young. Where entries come and go quickly, that
// costs a tenth of a server's time. A fresh copy is young again.

const REMOVALS_PER_COPY = 1_024;

/** Says when to copy a collection: at a cost of less than one step for each removal. */
export class Churn {
  private removals = 0;

  isDueAfterRemoval({ size }: { size: number }): boolean {
    this.removals = (this.removals + 1) % REMOVALS_PER_COPY;
    return this.removals === 0 && size < REMOVALS_PER_COPY;
  }
}

/** A map that copies itself now and then. An iteration that is under way may miss later changes. */
export class ChurningMap<K, V> {
  private map = new Map<K, V>();
  private readonly churn = new Churn();

  get size(): number {
    return this.map.size;
  }

  has(key: K): boolean {
    return this.map.has(key);
  }

  get(key: K): V | undefined {
    return this.map.get(key);
  }

  set(key: K, value: V): void {
    this.map.set(key, value);
  }

  delete(key: K): boolean {
    if (this.churn.isDueAfterRemoval(this.map)) this.map = new Map(this.map);
    return this.map.delete(key);
  }

  clear(): void {
    this.map = new Map();
  }

  keys(): IterableIterator<K> {
    return this.map.keys();
  }

  values(): IterableIterator<V> {
    return this.map.values();
  }

  [Symbol.iterator](): IterableIterator<[K, V]> {
    return this.map.entries();
  }
}
