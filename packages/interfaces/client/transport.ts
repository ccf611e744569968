import { asBusError, BusError, messageOf } from "../../base/core/index.ts";
import { type Answered, type CallOrigin, isOwnKey } from "../../base/protocol/index.ts";

/** A way to a local server. */
export interface Transport {
  /** Set where the server may be on another machine, and a key decides the thread. */
  readonly isRemote?: true;
  /** Undefined when the connection broke first, so that the call may or may not have happened. */
  send(
    origin: CallOrigin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Answered | undefined>;
  close(): void;
}

const REPEATS = 5;
const REPEAT_STEP_MS = 100;

interface LostCall {
  /** What the catalogue's `isSafeToRepeat` says of its operation. */
  isSafe?: boolean;
  /** Its idempotency key. */
  key?: string | undefined;
  /** Whether the server may have used another key, so that a failure must not name this one. */
  mayHaveOtherKey?: boolean;
  signal?: AbortSignal | undefined;
}

/**
 * Sends a call again whose answer was lost, unless that could make it happen twice. The command
 * line, the hooks and the typed client all repeat through this.
 */
export async function repeatLost<Reply>(
  send: () => Promise<Reply | undefined>,
  { isSafe, key, mayHaveOtherKey, signal }: LostCall,
): Promise<Reply> {
  if (!isSafe && key === undefined) throw unknownOutcome();
  let failure: unknown;
  for (let repeats = 0; repeats < REPEATS; repeats++) {
    await new Promise((resolve) => setTimeout(resolve, repeats * REPEAT_STEP_MS));
    try {
      const reply = await send();
      if (reply) return reply;
    } catch (error) {
      // A caller who is told only of this error would run the call again under a new key.
      if (isSafe || !isOwnKey(key) || signal?.aborted) throw error;
      failure = error;
      // A server that cannot start has had its time already.
      if (asBusError(error).code === "internal") break;
    }
  }
  throw unknownOutcome(isSafe || mayHaveOtherKey ? undefined : key, failure);
}

/** With the `key` that the call had, its caller can still have it happen once. */
function unknownOutcome(key?: string, why?: unknown): BusError {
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

/** Whether the same call may work later, as when the server or its relay is away. */
export function isTransient(error: unknown): boolean {
  return error instanceof BusError && (error.code === "unavailable" || error.code === "internal");
}

export function clientClosed(): BusError {
  return new BusError("invalid", "this client is closed. Call connect() for a new one");
}
