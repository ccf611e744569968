import { setTimeout as sleep } from "node:timers/promises";
import { BusError } from "../../base/core/errors.ts";
import { failureAnswer, resultOf } from "../../base/protocol/answer.ts";
import type { ArgumentsOf, OperationName, ResultOf } from "../../base/protocol/catalogue.ts";
import type { Answer, Answered } from "../../base/protocol/operation.ts";
import type { ReceivedRow } from "../../base/protocol/operations/messages.ts";
import { isOwnKey } from "../../base/protocol/own-key.ts";
import { ignore } from "../../base/system/deferred.ts";
import { type HoldOptions, hold } from "./hold.ts";
import { HoldTurns } from "./hold-turns.ts";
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
    private readonly turns: HoldTurns = new HoldTurns(),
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
    return new Client(
      this.transport,
      { ...this.origin, thread, conversations: undefined },
      this.turns,
    );
  }

  /** The thread of an agent program's conversation, on the same connection. */
  inConversation(id: string): Client {
    return new Client(this.transport, { ...this.origin, conversations: [id] }, this.turns);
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
  ): Promise<Answered<Result>> {
    const outcome =
      (await this.transport.send(this.origin, op, input, signal)) ??
      (await this.repeat(op, input, signal));
    // An answer's type follows from the name that was called.
    return outcome as Answered<Result>;
  }

  /**
   * This thread's messages, in order, until `signal` aborts. One counts as delivered once the loop
   * has had it. The rest come again, also if the process dies.
   */
  async *messages({ signal }: CallOptions = {}): AsyncGenerator<ReceivedRow, void, undefined> {
    // The first call does not wait, so that a wrong address fails. Later, an outage is sat out.
    for (let wait: string | undefined; !signal?.aborted; wait = "1m") {
      const outcome = await this.exchange<ReceivedRow[]>("recv", { wait }, signal).catch(
        (error: unknown): Answered<never> => ({ answer: failureAnswer(error) }),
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
    const caller = JSON.stringify([this.origin.thread, this.origin.conversations]);
    return hold(this, resource, options, { turns: this.turns, caller });
  }

  /** Runs `handler` on a project's tasks, with heartbeats, until the worker is stopped. */
  work(project: string, handler: TaskHandler, options: WorkOptions = {}): Worker {
    return new Worker(this, project, handler, options);
  }

  /** Closes the connection, which clients from `as` share. Claims stay until they run out. */
  close(): void {
    this.transport.close();
  }

  /** Sends a call again whose answer was lost, if that cannot make it happen twice. */
  private async repeat(op: string, input: unknown, signal?: AbortSignal): Promise<Answered> {
    const isSafe = (await import("../../base/protocol/catalogue.ts")).isSafeToRepeat(op);
    const key = isSafe ? undefined : keyOf(input);
    if (!isSafe && key === undefined) throw unknownOutcome();
    let failure: unknown;
    for (let tries = 0; tries < REPEATS; tries++) {
      await sleep(tries * REPEAT_MS);
      try {
        const outcome = await this.transport.send(this.origin, op, input, signal);
        if (outcome) return outcome;
      } catch (error) {
        // Told only that the server is out of reach, the caller would run it again under a new key.
        if (!isOwnKey(key) || signal?.aborted) throw error;
        failure = error;
      }
    }
    throw unknownOutcome(key, failure);
  }
}

function keyOf(input: unknown): string | undefined {
  const key = input instanceof Object && "idempotency_key" in input && input.idempotency_key;
  return typeof key === "string" ? key : undefined;
}
