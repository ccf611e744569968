const NONE: ReadonlySet<never> = new Set();

/** Sets of values by key, in the order they were added. An empty set takes no room. */
export class Multimap<K, V> {
  private readonly sets = new Map<K, Set<V>>();

  get(key: K): ReadonlySet<V> {
    return this.sets.get(key) ?? NONE;
  }

  isEmpty(): boolean {
    return this.sets.size === 0;
  }

  keys(): IterableIterator<K> {
    return this.sets.keys();
  }

  add(key: K, value: V): void {
    const set = this.sets.get(key);
    if (set) set.add(value);
    else this.sets.set(key, new Set<V>().add(value));
  }

  delete(key: K, value: V): void {
    const set = this.sets.get(key);
    if (set?.delete(value) && set.size === 0) this.sets.delete(key);
  }
}
