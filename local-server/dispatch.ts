import { asBusError, BusError, EXIT_CODES } from "../packages/core/errors.ts";
import { excerpt } from "../packages/core/text.ts";
import {
  catalogue,
  isOperationName,
  type OperationName,
  type ResultOf,
  schemaOf,
} from "../packages/protocol/catalogue.ts";
import type { Answer, Outcome } from "../packages/protocol/operation.ts";
import { parseAs } from "../packages/protocol/parse.ts";
import { Call, type Caller } from "./call.ts";
import { handlers } from "./handlers.ts";
import type { Services } from "./services.ts";

export type { Outcome };

export function failureAnswer(error: unknown): Answer<never> {
  const { code, message, details } = asBusError(error);
  return { ok: false, error: { ...details, code, message }, exit_code: EXIT_CODES[code] };
}

/** Runs one operation. It never rejects, and answers only once what it did or saw is on disk. */
export async function dispatch(
  services: Services,
  name: string,
  input: unknown,
  caller: Caller,
): Promise<Outcome> {
  const call = new Call(caller, services);
  let answer: Answer;
  try {
    if (!isOperationName(name))
      throw new BusError("invalid", `${excerpt(name)} is not an operation`);
    const result = await perform(name, input, call);
    answer = { ok: true, result, exit_code: call.exitCode, notes: call.notes };
  } catch (error) {
    // Anything unexpected may have left a change half made.
    if (!(error instanceof BusError)) services.store.fail(error);
    answer = failureAnswer(error);
  }
  try {
    await services.store.durable();
  } catch (error) {
    answer = failureAnswer(error);
  }
  if (answer.ok) return { answer, handover: call.handover };
  call.handover?.abandoned();
  return { answer };
}

async function perform<Name extends OperationName>(
  name: Name,
  given: unknown,
  call: Call,
): Promise<ResultOf<Name>> {
  const { threads, mailbox } = call.services;
  const { access, marksRead } = catalogue[name];
  const input = parseAs(schemaOf(name), given ?? {}, `the input of ${name}`);
  // An archived thread may still run `thread add`, which is how it comes back.
  const thread = access === "admin" && name.startsWith("thread.") ? null : call.caller.thread;
  if (thread !== null) {
    threads.checkCaller(thread);
    if (!threads.get(thread)) threads.update(thread, {});
  }
  const result = await handlers[name](input, call);
  // `log --unread` marks just what it shows, through its handover.
  if (marksRead && thread !== null && !("unread" in input && input.unread))
    mailbox.markDeliveredAsRead(thread);
  return result;
}
