import type { Cancel } from "./clock.ts";

/** Calls its listeners at once and in order, so they write in the transaction of the change. */
export class Emitter<T> {
  private listeners = new Set<(event: T) => void>();

  on(listener: (event: T) => void): Cancel {
    this.listeners.add(listener);
    return (): void => void this.listeners.delete(listener);
  }

  /** Listens ahead of all who listen already. */
  first(listener: (event: T) => void): void {
    this.listeners = new Set([listener, ...this.listeners]);
  }

  emit(event: T): void {
    for (const listener of this.listeners) listener(event);
  }
}
