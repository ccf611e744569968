import { setTimeout as sleep } from "node:timers/promises";
import { BusError, isHoldThread } from "../../base/core/index.ts";
import {
  type Answered,
  type CallOrigin,
  failureAnswer,
  type OperationName,
  type ReceivedRow,
  type ResultOf,
  resultOf,
} from "../../base/protocol/index.ts";
import { ignore } from "../../base/system/index.ts";
import { BaseClient, type CallOptions, type CallParameters } from "./base-client.ts";
import { type HoldOptions, HoldTurns, hold } from "./hold.ts";
import type { KeptClaim } from "./kept-claim.ts";
import { NewTasks } from "./new-tasks.ts";
import type { Transport } from "./transport.ts";
import { type TaskHandler, Worker, type WorkOptions } from "./worker.ts";

const OUTAGE_MS = 500;

/** Every operation of a local server, as one thread. Calls may overlap freely. */
export class Client extends BaseClient {
  constructor(
    transport: Transport,
    origin: CallOrigin,
    private readonly turns: HoldTurns = new HoldTurns(),
    private readonly newTasks: NewTasks = new NewTasks(),
  ) {
    super(transport, origin);
  }

  override call<Name extends OperationName>(
    op: Name,
    ...rest: CallParameters<Name>
  ): Promise<ResultOf<Name>> {
    const [input, options] = rest;
    const added = op === "task.add" && !options?.signal && this.newTasks.add(this, input);
    // An answer's type follows from the name that was called.
    return added ? (added as Promise<ResultOf<Name>>) : super.call(op, ...rest);
  }

  override exchange<Result = unknown>(
    op: string,
    input?: unknown,
    signal?: AbortSignal,
  ): Promise<Answered<Result>> {
    this.newTasks.send();
    return super.exchange(op, input, signal);
  }

  /** Another thread on the same connection. Refused with a key, which is one thread and its holds. */
  as(thread: string): Client {
    // Jobs that took themselves for two threads would both be granted the same claim.
    if (this.isRemote && !isHoldThread(thread)) {
      throw new BusError(
        "invalid",
        "a key acts as its own thread alone. Connect with a key for each: bus key create --thread NAME",
      );
    }
    const origin = { ...this.origin, thread, conversations: undefined };
    return new Client(this.transport, origin, this.turns, this.newTasks);
  }

  /** The thread of an agent program's conversation, on the same connection. */
  inConversation(id: string): Client {
    return new Client(
      this.transport,
      { ...this.origin, conversations: [id] },
      this.turns,
      this.newTasks,
    );
  }

  /**
   * This thread's messages, in order, until `signal` aborts. One counts as delivered once the loop
   * has had it. The rest come again, also if the process dies.
   */
  async *messages({ signal }: CallOptions = {}): AsyncGenerator<ReceivedRow, void, undefined> {
    // The first call does not wait, so that a wrong address fails. Later, an outage is sat out.
    for (let wait: string | undefined; !signal?.aborted; wait = "1m") {
      const answered = await this.exchange<ReceivedRow[]>("recv", { wait }, signal).catch(
        (error: unknown): Answered<never> => ({ answer: failureAnswer(error) }),
      );
      if (signal?.aborted) return answered.handover?.abandoned();
      if (wait && !answered.answer.ok && answered.answer.error.code === "unavailable") {
        await sleep(OUTAGE_MS, undefined, { signal }).catch(ignore);
        continue;
      }
      let count = 0;
      try {
        for (const message of resultOf(answered.answer)) {
          if (signal?.aborted) return;
          count++;
          yield message;
        }
      } finally {
        await answered.handover?.written(count);
      }
    }
  }

  /** Takes a claim and keeps renewing it. Throws `busy` when it cannot be had. */
  async hold(resource: string, options: HoldOptions): Promise<KeptClaim> {
    const caller = JSON.stringify([this.origin.thread, this.origin.conversations]);
    const endTurn = await this.turns.take(caller, resource, options);
    return hold(this, resource, options, endTurn).catch((error: unknown) => {
      endTurn();
      throw error;
    });
  }

  /** Runs `handler` on a project's tasks, with heartbeats, until the worker is stopped. */
  work(project: string, handler: TaskHandler, options: WorkOptions = {}): Worker {
    return new Worker(this, project, handler, options);
  }

  /** Closes the connection, which clients from `as` share. Claims stay until they run out. */
  close(): void {
    this.newTasks.send();
    this.transport.close();
  }
}
