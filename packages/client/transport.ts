import { BusError } from "../core/errors.ts";
import type { Outcome } from "../protocol/operation.ts";
import type { Origin } from "./origin.ts";

/** A way to a local server. */
export interface Transport {
  /** Set where a key decides the thread, whatever the origin says. */
  readonly hasOneThread?: true;
  /** Undefined when the connection broke first, so that the call may or may not have happened. */
  send(
    origin: Origin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Outcome | undefined>;
  close(): void;
}

/** How often a call that is safe to repeat is sent again after its connection broke. */
export const REPEATS = 5;

export function unknownOutcome(): BusError {
  return new BusError(
    "internal",
    "the local server stopped before it answered, so this may or may not have happened. Check with: bus claims --mine, or bus log",
    { outcome: "unknown" },
  );
}

export function clientClosed(): BusError {
  return new BusError("invalid", "this client is closed. Call connect() for a new one");
}
