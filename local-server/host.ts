import type { Delivery } from "../packages/core/messages/kinds.ts";
import type { ThreadState } from "../packages/protocol/operations/server.ts";

export interface Parcel {
  /** A thread of this server, `thread@server`, or `bus`. */
  from: string;
  text: string;
}

/**
 * A program that runs threads and can wake them, such as bb. Threads that no host runs fetch their
 * messages with `recv`. A rejection from either method is a passing fault, and is tried again.
 */
export interface Host {
  /** How its threads run the bus, such as `bb bus`. */
  readonly program: string;
  /** Ends the sentence "thr_x is …" when `lookUp` does not know the thread. */
  readonly unknownThread: string;
  lookUp(thread: string): Promise<ThreadState | "unknown">;
  /**
   * Hands over messages as one wake. `later` takes nothing, and the host calls `Courier.wake` when
   * it is worth trying again. `gone` makes the server look the thread up.
   */
  deliver(
    thread: string,
    delivery: Delivery,
    parcels: Parcel[],
  ): Promise<"sent" | "queued" | "later" | "gone">;
}

/** How threads that no host runs call the bus. */
export const STANDALONE_PROGRAM = "bus";
