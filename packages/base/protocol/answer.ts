import { asBusError, BusError, type ErrorCode, EXIT_CODES } from "../core/index.ts";

// The `bus` executable loads this on every call, so it imports no library.

export interface Failure {
  code: ErrorCode;
  message: string;
  [detail: string]: unknown;
}

export interface Success<Result = unknown> {
  ok: true;
  result: Result;
  exit_code: number;
  /** These explain. The command line prints them on stderr. */
  notes: string[];
  /** Set when an idempotency key brought back an earlier answer. */
  replayed?: true | undefined;
}

/** The end of a call, by any route. */
export type Answer<Result = unknown> =
  Success<Result> | { ok: false; error: Failure; exit_code: number };

/** Messages in an answer count as handed over only once the route has written it out. */
export interface Handover {
  /** Nothing changes until `written`. Otherwise the change is made, and `abandoned` undoes it. */
  pending?: true;
  /** Resolves when that is on disk. With `count`, only the first so many reached their reader. */
  written(count?: number): Promise<void>;
  abandoned(): void;
}

/** An answer, with what its route still owes the server. */
export interface Answered<Result = unknown> {
  answer: Answer<Result>;
  /** The route must end this with `written` or `abandoned`. */
  handover?: Handover | undefined;
}

export function failureAnswer(error: unknown): Answer<never> {
  const { code, message, details } = asBusError(error);
  return { ok: false, error: { ...details, code, message }, exit_code: EXIT_CODES[code] };
}

/** The result in `answer`, or its failure as a `BusError`. */
export function resultOf<Result>(answer: Answer<Result>): Result {
  if (answer.ok) return answer.result;
  const { code, message, ...details } = answer.error;
  throw new BusError(code, message, details);
}
