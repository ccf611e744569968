import { asBusError, BusError, EXIT_CODES } from "../core/errors.ts";
import type { Answer } from "./operation.ts";

// The `bus` executable loads this on every call, so it imports no library.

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
