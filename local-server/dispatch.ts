import { BusError } from "../packages/base/core/errors.ts";
import { failureAnswer } from "../packages/base/protocol/answer.ts";
import {
  catalogue,
  type InputOf,
  isSafeToRepeat,
  type OperationName,
  parseOperationName,
  schemaOf,
} from "../packages/base/protocol/catalogue.ts";
import { splitKey } from "../packages/base/protocol/commands.ts";
import { parseInput } from "../packages/base/protocol/input.ts";
import type { Answer, Answered, Success } from "../packages/base/protocol/operation.ts";
import { isOwnKey } from "../packages/base/protocol/own-key.ts";
import { inlineFiles } from "./api/inline-files.ts";
import { once } from "./api/once.ts";
import { withoutEndedHoldings } from "./api/replayed-holdings.ts";
import { Call, type Caller } from "./base/call.ts";
import { NOT_STORED } from "./full-disk.ts";
import { handlers } from "./handlers.ts";
import type { Services } from "./services.ts";

/**
 * Runs one operation. It never rejects, and answers only once what it did or saw is on disk. With
 * `mayShow` it is a read on a full disk, which leaves no trace and may do without that.
 */
export function dispatch(
  services: Services,
  name: string,
  input: unknown,
  caller: Caller,
  mayShow?: () => boolean,
): Promise<Answered> {
  const call = new Call(services.conversations.identify(caller), services);
  call.mayShowUnstored = mayShow;
  const fail = (error: unknown): Promise<Answered> => {
    // Anything unexpected may have left a change half made.
    if (!(error instanceof BusError)) services.store.fail(error);
    return whenDurable(call, failureAnswer(error));
  };
  try {
    const admitted = admit(parseOperationName(name), input, call);
    return admitted instanceof Promise
      ? admitted.then((answer) => whenDurable(call, answer), fail)
      : whenDurable(call, admitted);
  } catch (error) {
    return fail(error);
  }
}

function whenDurable(call: Call, answer: Answer): Promise<Answered> {
  return call.services.store.durable().then(
    () => outcomeOf(call, answer),
    (error: unknown) => {
      if (!call.mayShowUnstored?.()) return outcomeOf(call, failureAnswer(error));
      call.notes.push(NOT_STORED);
      return outcomeOf(call, answer);
    },
  );
}

function mayWrite({ caller, mayShowUnstored }: Call): boolean {
  return caller.upTo !== "read" && !mayShowUnstored;
}

function outcomeOf(call: Call, answer: Answer): Answered {
  const { handover } = call;
  if (answer.ok && mayWrite(call)) return { answer, handover };
  handover?.abandoned();
  return { answer };
}

/** Checks the caller's rights and the input, and sees to it that a keyed change happens once. */
function admit(name: OperationName, given: unknown, call: Call): Success | Promise<Success> {
  const { access } = catalogue[name];
  const { upTo } = call.caller;
  if (upTo !== undefined && access !== "read" && access !== upTo) {
    const why = access === "admin" ? "no key may do that" : "this key is read-only";
    throw new BusError("forbidden", `${name} is refused: ${why}. Run it on the server`);
  }
  const { key, fields } = splitKey(given ?? {});
  const input = parseInput(schemaOf(name), fields, `the input of ${name}`);
  const isKeyless = key === undefined || (isOwnKey(key) && isSafeToRepeat(name));
  if (isKeyless || access === "read") return perform(name, input, call);
  // What a file holds is content, and its name is not. A call that gets no turn is a replay.
  return inlineFiles(input, () => call.files())
    .then((content) => once(call, key, [name, content], async () => perform(name, content, call)))
    .then((answer) => (call.turn ? answer : withoutEndedHoldings(name, answer, call)));
}

/** Most handlers never wait, and their calls are spared the promises. */
function perform<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  call: Call,
): Success | Promise<Success> {
  const { threads, mailbox } = call.services;
  const { access, marksRead } = catalogue[name];
  // An archived thread may still run `thread add`, which is how it comes back.
  const thread = access === "admin" && name.startsWith("thread.") ? null : call.caller.thread;
  if (thread !== null) threads.checkCaller(thread);
  const leavesTraces = thread !== null && mayWrite(call);
  if (leavesTraces && !threads.get(thread)) threads.update(thread, {});
  const conclude = (result: unknown): Success => {
    // `log --unread` marks just what it shows, through its handover.
    if (marksRead && leavesTraces && !("unread" in input && input.unread)) {
      mailbox.markDeliveredAsRead(thread);
    }
    return call.success(result);
  };
  const result = handlers[name](input, call);
  return result instanceof Promise ? result.then(conclude) : conclude(result);
}
