import {
  type Answer,
  type Answered,
  type ArgumentsOf,
  type CallOrigin,
  type OperationName,
  type ResultOf,
  resultOf,
} from "../../base/protocol/index.ts";
import { repeatLost, type Transport } from "./transport.ts";

export interface CallOptions {
  /** Stops waiting for the answer. A change that was already made stays made. */
  signal?: AbortSignal | undefined;
}

type Input<Name extends OperationName> = ArgumentsOf<Name> & { idempotency_key?: string };
/** The input may be left out where no field is required. */
export type CallParameters<Name extends OperationName> =
  Record<string, never> extends ArgumentsOf<Name>
    ? [input?: Input<Name>, options?: CallOptions]
    : [input: Input<Name>, options?: CallOptions];

/** Calls a local server's operations, as one thread. Holds and workers are built on this. */
export class BaseClient {
  constructor(
    protected readonly transport: Transport,
    protected readonly origin: CallOrigin,
  ) {}

  /** Whether it calls over HTTP. */
  get isRemote(): boolean {
    return this.transport.isRemote ?? false;
  }

  /** Runs an operation. A failure is thrown as a `BusError`; a busy claim is a result. */
  async call<Name extends OperationName>(
    op: Name,
    ...rest: CallParameters<Name>
  ): Promise<ResultOf<Name>> {
    return resultOf(await this.request(op, ...rest));
  }

  /** Like `call`, but gives the whole answer, with its notes and exit code, failed or not. */
  async request<Name extends OperationName>(
    op: Name,
    ...[input, options]: CallParameters<Name>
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
    const send = (): Promise<Answered | undefined> =>
      this.transport.send(this.origin, op, input, signal);
    const answered =
      (await send()) ??
      (await repeatLost(send, { isSafe: await isSafe(op), key: keyOf(input), signal }));
    // An answer's type follows from the name that was called.
    return answered as Answered<Result>;
  }
}

/** The catalogue loads zod, which is slow, so it waits until an answer is lost. */
async function isSafe(op: string): Promise<boolean> {
  return (await import("../../base/protocol/catalogue.ts")).isSafeToRepeat(op);
}

function keyOf(input: unknown): string | undefined {
  const key = input instanceof Object && "idempotency_key" in input && input.idempotency_key;
  return typeof key === "string" ? key : undefined;
}
