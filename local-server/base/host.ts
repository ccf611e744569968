import type { Delivery } from "../../packages/base/core/messages/index.ts";
import type { Activity, ThreadState } from "../../packages/base/protocol/index.ts";

export interface HostedThread {
  state: ThreadState;
  activity: Activity;
}

/**
 * `queued`: the host took it, and holds it for the thread. `later` takes nothing, and the host calls
 * `Courier.wake` when it is worth trying again. `gone` makes the server look the thread up.
 */
export type DeliveryResult = "sent" | "queued" | "later" | "gone";

/** A message as a host is given it. */
export interface HostMessage {
  /** A thread of this server, `thread@server`, or `bus`. */
  from: string;
  text: string;
  storedAt: number;
}

/**
 * A program that runs threads and can wake them, such as bb. Threads that no host runs fetch their
 * messages with `recv`. A rejection from either method is a passing fault, and is tried again.
 */
export interface Host {
  /** Tells it from every other host that may have served the same home. */
  readonly id: string;
  /** How its threads run the bus, such as `bb bus`. */
  readonly program: string;
  /** Ends the sentence "thr_x is …" when `lookUp` does not know the thread. */
  readonly unknownThread: string;
  /** Undefined when the host has no such thread, or has deleted it. */
  lookUp(thread: string): Promise<HostedThread | undefined>;
  /** Hands over messages as one wake. */
  deliver(thread: string, delivery: Delivery, messages: HostMessage[]): Promise<DeliveryResult>;
}

/** How threads that no host runs call the bus. */
export const STANDALONE_PROGRAM = "bus";
