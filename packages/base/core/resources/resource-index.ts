import { overlaps, placeOf } from "./overlap.ts";
import type { Keyed, Resource } from "./records.ts";

/** Most nodes have one item and no children, so they take as little room as they can. */
interface Node<T> {
  items: T[];
  children: Map<string, Node<T>> | undefined;
}

/** Finds the items that overlap a resource without looking at unrelated ones. */
export class ResourceIndex<T extends Resource> {
  private readonly root: Node<T> = { items: [], children: undefined };
  /** The paths once more, each at the place of its counterpart. */
  private readonly counterparts: Node<T> = { items: [], children: undefined };

  add(item: T): void {
    insert(this.root, item, item);
    if (item.extent?.counterpart) insert(this.counterparts, item.extent.counterpart, item);
  }

  delete(item: T): void {
    prune(this.root, placeOf(item), 0, item);
    if (item.extent?.counterpart) {
      prune(this.counterparts, placeOf(item.extent.counterpart), 0, item);
    }
  }

  overlapping(resource: Resource): T[] {
    return this.near(resource).filter((item) => overlaps(item, resource));
  }

  /** Whether one of the items `near` a resource passes `test`. It stops at the first. */
  someNear(resource: Resource, test: (item: T) => boolean): boolean {
    const { root, counterparts } = this;
    const { extent } = resource;
    if (someAround(root, resource, test)) return true;
    if (extent?.counterpart && someAround(root, extent.counterpart, test)) return true;
    return extent !== undefined && someAround(counterparts, resource, test);
  }

  /** The items that may overlap `resource`, for a caller with a cheaper test to try first. */
  near(resource: Resource): T[] {
    const found: T[] = [];
    this.someNear(resource, (item) => {
      found.push(item);
      return false;
    });
    // A path of the other scope may be found by both of its keys.
    return resource.extent?.counterpart ? [...new Set(found)] : found;
  }
}

function insert<T>(root: Node<T>, at: Keyed, item: T): void {
  let node = root;
  for (const name of placeOf(at)) {
    node.children ??= new Map();
    const child: Node<T> = node.children.get(name) ?? { items: [], children: undefined };
    node.children.set(name, child);
    node = child;
  }
  if (node.items.length === 0) node.items = [item];
  else node.items.push(item);
}

/** Tests the items above, at and below the place of `at`. */
function someAround<T>(root: Node<T>, at: Keyed, test: (item: T) => boolean): boolean {
  let node: Node<T> | undefined = root;
  if (!node.children?.size) return false;
  for (const name of placeOf(at)) {
    if (node.items.some(test)) return true;
    node = node.children?.get(name);
    if (!node) return false;
  }
  return hasSome(node, test);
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
