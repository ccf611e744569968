import { countBefore } from "../index.ts";
import { type Resource, ResourceIndex } from "../resources/index.ts";
import type { Waiter } from "./records.ts";

/** One key has a list for each shape, since a directory overlaps more than a file of that name. */
export function listNameOf({ key, extent }: Resource): string {
  return extent ? `${extent.shape} ${key}` : key;
}

/** The waits for one resource, in turn. An owner has at most one of them. */
export interface WaitList extends Resource {
  waiters: Waiter[];
}

/** How many of a list's waits come before `ticket`. */
export function countAhead({ waiters }: WaitList, ticket: number): number {
  return countBefore(waiters, (waiter) => waiter.ticket < ticket);
}

/** Waits are found by their list, so that a long list costs no more than a short one. */
export class WaitLists {
  readonly index = new ResourceIndex<WaitList>();
  private readonly byName = new Map<string, WaitList>();

  add(waiter: Waiter): void {
    const { key, spelled, extent } = waiter;
    let list = this.byName.get(listNameOf(waiter));
    if (!list) {
      list = { key, spelled, extent, waiters: [] };
      this.byName.set(listNameOf(list), list);
      this.index.add(list);
    }
    list.waiters.splice(countAhead(list, waiter.ticket), 0, waiter);
  }

  delete(waiter: Waiter): void {
    const list = this.byName.get(listNameOf(waiter));
    if (!list) return;
    list.waiters.splice(countAhead(list, waiter.ticket), 1);
    if (list.waiters.length > 0) return;
    this.byName.delete(listNameOf(list));
    this.index.delete(list);
  }
}
