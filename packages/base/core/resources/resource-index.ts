import { overlaps, placeOf } from "./overlap.ts";
import type { Resource } from "./resource.ts";

/** Most nodes have one item and no children, so they take as little room as they can. */
interface Node<T> {
  items: T[];
  children: Map<string, Node<T>> | undefined;
}

/** Finds the items that overlap a resource without looking at unrelated ones. */
export class ResourceIndex<T extends Resource> {
  private readonly root: Node<T> = { items: [], children: undefined };

  add(item: T): void {
    let node = this.root;
    for (const name of placeOf(item)) {
      node.children ??= new Map();
      const child: Node<T> = node.children.get(name) ?? { items: [], children: undefined };
      node.children.set(name, child);
      node = child;
    }
    if (node.items.length === 0) node.items = [item];
    else node.items.push(item);
  }

  delete(item: T): void {
    prune(this.root, placeOf(item), 0, item);
  }

  overlapping(resource: Resource): T[] {
    return this.near(resource).filter((item) => overlaps(item, resource));
  }

  /** Whether one of the items `near` a resource passes `test`. It stops at the first. */
  someNear(resource: Resource, test: (item: T) => boolean): boolean {
    let node: Node<T> | undefined = this.root;
    if (!node.children?.size) return false;
    for (const name of placeOf(resource)) {
      if (node.items.some(test)) return true;
      node = node.children?.get(name);
      if (!node) return false;
    }
    return hasSome(node, test);
  }

  /** The items that may overlap `resource`, for a caller with a cheaper test to try first. */
  near(resource: Resource): T[] {
    const found: T[] = [];
    this.someNear(resource, (item) => {
      found.push(item);
      return false;
    });
    return found;
  }
}

function hasSome<T>({ items, children }: Node<T>, test: (item: T) => boolean): boolean {
  if (items.some(test)) return true;
  for (const child of children?.values() ?? []) if (hasSome(child, test)) return true;
  return false;
}

/** Removes `item`, and the nodes that it leaves empty. Returns whether `node` is one of them. */
function prune<T>(node: Node<T>, place: string[], depth: number, item: T): boolean {
  const name = place[depth];
  if (name === undefined) {
    const at = node.items.indexOf(item);
    if (at >= 0) node.items.splice(at, 1);
  } else {
    const child = node.children?.get(name);
    if (child && prune(child, place, depth + 1, item)) node.children?.delete(name);
  }
  return node.items.length === 0 && !node.children?.size;
}
