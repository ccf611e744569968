import { BusError, messageOf } from "../../base/core/errors.ts";
import type { Answered } from "../../base/protocol/operation.ts";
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
  ): Promise<Answered | undefined>;
  close(): void;
}

/** How often a call that is safe to repeat is sent again after its connection broke. */
export const REPEATS = 5;

/** With the `key` that the call had, its caller can still have it happen once. */
export function unknownOutcome(key?: string, why?: unknown): BusError {
  const since = why === undefined ? "" : `, and then: ${messageOf(why)}`;
  const remedy =
    key === undefined
      ? "Check with: bus claims --mine, or bus log"
      : `To have it happen once, repeat it with --idempotency-key ${key}`;
  return new BusError(
    "internal",
    `this may or may not have happened, because the local server stopped before it answered${since}. ${remedy}`,
    { outcome: "unknown", idempotency_key: key },
  );
}

export function clientClosed(): BusError {
  return new BusError("invalid", "this client is closed. Call connect() for a new one");
}
