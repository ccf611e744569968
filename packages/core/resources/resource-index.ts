import { Multimap } from "../multimap.ts";
import { overlaps, placeOf } from "./overlap.ts";
import type { Resource } from "./resource.ts";

interface Node<T> {
  items?: Set<T>;
  children?: Map<string, Node<T>>;
}

/** Finds the items that overlap a resource without looking at unrelated ones. */
export class ResourceIndex<T extends Resource> {
  private readonly byKey = new Multimap<string, T>();
  private readonly root: Node<T> = {};

  /** The items with exactly this key, in the order they were added. */
  withKey(key: string): ReadonlySet<T> {
    return this.byKey.get(key);
  }

  add(item: T): void {
    this.byKey.add(item.key, item);
    const place = placeOf(item);
    if (!place) return;
    let node = this.root;
    for (const name of place) {
      node.children ??= new Map();
      const child = node.children.get(name) ?? {};
      node.children.set(name, child);
      node = child;
    }
    node.items ??= new Set();
    node.items.add(item);
  }

  delete(item: T): void {
    this.byKey.delete(item.key, item);
    const place = placeOf(item);
    if (place) prune(this.root, place, 0, item);
  }

  overlapping(resource: Resource): T[] {
    return this.near(resource).filter((item) => overlaps(item, resource));
  }

  /** The items that may overlap `resource`, for a caller with a cheaper test to try first. */
  near(resource: Resource): T[] {
    const place = this.root.children?.size ? placeOf(resource) : undefined;
    if (!place) return [...this.byKey.get(resource.key)];
    const found: T[] = [];
    const collect = (node: Node<T>): void => {
      for (const item of node.items ?? []) found.push(item);
    };
    let node: Node<T> | undefined = this.root;
    for (const name of place) {
      node = node?.children?.get(name);
      if (node) collect(node);
    }
    const below = [...(node?.children?.values() ?? [])];
    for (const descendant of below) {
      collect(descendant);
      for (const child of descendant.children?.values() ?? []) below.push(child);
    }
    return found;
  }
}

/** Removes `item`, and the nodes that it leaves empty. Returns whether `node` is one of them. */
function prune<T>(node: Node<T>, place: string[], depth: number, item: T): boolean {
  const name = place[depth];
  if (name === undefined) {
    node.items?.delete(item);
  } else {
    const child = node.children?.get(name);
    if (child && prune(child, place, depth + 1, item)) node.children?.delete(name);
  }
  return !node.items?.size && !node.children?.size;
}
