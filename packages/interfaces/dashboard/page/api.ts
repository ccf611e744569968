import type { Answer, ArgumentsOf, OperationName, ResultOf } from "../../../base/protocol/index.ts";
import { storedKey } from "./key.ts";

/** The page has no key, or not this run's. */
export class Locked extends Error {}

/** Asks `bus dashboard`. A failure is thrown, with a message for the reader. */
export async function ask<Result>(path: string, init: RequestInit): Promise<Result> {
  const key = storedKey();
  if (!/^[\w-]+$/.test(key)) throw new Locked();
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(path, { ...init, headers }).catch(() => {
    // Silence does not say who is at fault.
    if (init.signal?.aborted) throw new Error("no answer has come");
    throw new Error("bus dashboard does not answer. Is it still running?");
  });
  if (response.status === 401) throw new Locked();
  const answer: Answer<Result> = await response.json();
  if (!answer.ok) throw new Error(answer.error.message);
  return answer.result;
}

/** Runs an operation of the catalogue, if the gate lets it through. */
export function call<Name extends OperationName>(
  op: Name,
  input: ArgumentsOf<Name>,
  signal: AbortSignal | null = null,
): Promise<ResultOf<Name>> {
  return ask(`call/${op}`, { method: "POST", body: JSON.stringify(input), signal });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
