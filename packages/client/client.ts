import { setTimeout as sleep } from "node:timers/promises";
import { BusError } from "../core/errors.ts";
import { failureAnswer, resultOf } from "../protocol/answer.ts";
import type { ArgumentsOf, OperationName, ResultOf } from "../protocol/catalogue.ts";
import type { Answer, Outcome } from "../protocol/operation.ts";
import type { ReceivedRow } from "../protocol/operations/messages.ts";
import { ignore } from "../system/deferred.ts";
import { type HoldOptions, hold } from "./hold.ts";
import type { KeptClaim } from "./kept-claim.ts";
import type { Origin } from "./origin.ts";
import { REPEATS, type Transport, unknownOutcome } from "./transport.ts";
import { type TaskHandler, Worker, type WorkOptions } from "./worker.ts";

export interface CallOptions {
  /** Stops waiting for the answer. A change that was already made stays made. */
  signal?: AbortSignal | undefined;
}

type Input<Name extends OperationName> = ArgumentsOf<Name> & { idempotency_key?: string };
/** The input may be left out where no field is required. */
type Parameters<Name extends OperationName> =
  Record<string, never> extends ArgumentsOf<Name>
    ? [input?: Input<Name>, options?: CallOptions]
    : [input: Input<Name>, options?: CallOptions];

const REPEAT_MS = 100;
const OUTAGE_MS = 500;

/** Every operation of a local server, as one thread. Calls may overlap freely. */
export class Client {
  constructor(
    private readonly transport: Transport,
    private readonly origin: Origin,
  ) {}

  /** Another thread on the same connection. Refused with a key, which is one thread. */
  as(thread: string): Client {
    // Jobs that took themselves for two threads would both be granted the same claim.
    if (this.transport.hasOneThread) {
      throw new BusError(
        "invalid",
        "a key acts as its own thread alone. Connect with a key for each: bus key create --thread NAME",
      );
    }
    return new Client(this.transport, { ...this.origin, thread, conversations: undefined });
  }

  /** The thread of an agent program's conversation, on the same connection. */
  inConversation(id: string): Client {
    return new Client(this.transport, { ...this.origin, conversations: [id] });
  }

  /** Runs an operation. A failure is thrown as a `BusError`; a busy claim is a result. */
  async call<Name extends OperationName>(
    op: Name,
    ...[input, options]: Parameters<Name>
  ): Promise<ResultOf<Name>> {
    const { answer, handover } = await this.exchange<ResultOf<Name>>(op, input, options?.signal);
    if (handover) await handover.written();
    return resultOf(answer);
  }

  /** Like `call`, but gives the whole answer, with its notes and exit code, failed or not. */
  async request<Name extends OperationName>(
    op: Name,
    ...[input, options]: Parameters<Name>
  ): Promise<Answer<ResultOf<Name>>> {
    const { answer, handover } = await this.exchange<ResultOf<Name>>(op, input, options?.signal);
    if (handover) await handover.written();
    return answer;
  }

  /** For adapters, which pass the answer on and must then end its handover. */
  async exchange<Result = unknown>(
    op: string,
    input: unknown = {},
    signal?: AbortSignal,
  ): Promise<Outcome<Result>> {
    for (let tries = 0; ; tries++) {
      const outcome = await this.transport.send(this.origin, op, input, signal);
      // An answer's type follows from the name that was called.
      if (outcome) return outcome as Outcome<Result>;
      if (tries === REPEATS || !(await isSafeToRepeat(op, input))) throw unknownOutcome();
      await sleep(tries * REPEAT_MS);
    }
  }

  /**
   * This thread's messages, in order, until `signal` aborts. One counts as delivered once the loop
   * has had it. The rest come again, also if the process dies.
   */
  async *messages({ signal }: CallOptions = {}): AsyncGenerator<ReceivedRow, void, undefined> {
    // The first call does not wait, so that a wrong address fails. Later, an outage is sat out.
    for (let wait: string | undefined; !signal?.aborted; wait = "1m") {
      const outcome = await this.exchange<ReceivedRow[]>("recv", { wait }, signal).catch(
        (error: unknown): Outcome<never> => ({ answer: failureAnswer(error) }),
      );
      if (signal?.aborted) return outcome.handover?.abandoned();
      if (wait && !outcome.answer.ok && outcome.answer.error.code === "unavailable") {
        await sleep(OUTAGE_MS, undefined, { signal }).catch(ignore);
        continue;
      }
      let count = 0;
      try {
        for (const message of resultOf(outcome.answer)) {
          if (signal?.aborted) return;
          count++;
          yield message;
        }
      } finally {
        await outcome.handover?.written(count);
      }
    }
  }

  /** Takes a claim and keeps renewing it. Throws `busy` when it cannot be had. */
  hold(resource: string, options: HoldOptions): Promise<KeptClaim> {
    return hold(this, resource, options);
  }

  /** Runs `handler` on a project's tasks, with heartbeats, until the worker is stopped. */
  work(project: string, handler: TaskHandler, options: WorkOptions = {}): Worker {
    return new Worker(this, project, handler, options);
  }

  /** Closes the connection, which clients from `as` share. Claims stay until they run out. */
  close(): void {
    this.transport.close();
  }
}

async function isSafeToRepeat(op: string, input: unknown): Promise<boolean> {
  // `recv` changes nothing until it is confirmed.
  if (
    op === "recv" ||
    (input instanceof Object && "idempotency_key" in input && input.idempotency_key)
  ) {
    return true;
  }
  const { catalogue, isOperationName } = await import("../protocol/catalogue.ts");
  return isOperationName(op) && catalogue[op].access === "read";
}
