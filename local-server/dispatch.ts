import { BusError } from "../packages/base/core/index.ts";
import {
  type Answer,
  type Answered,
  catalogue,
  failureAnswer,
  type InputOf,
  isOwnKey,
  isSafeToRepeat,
  type OperationName,
  parseInput,
  parseOperationName,
  type Success,
  schemaOf,
  splitKey,
} from "../packages/base/protocol/index.ts";
import { inlineFiles } from "./api/index.ts";
import { Call, type Caller, needsWideKey } from "./base/index.ts";
import { NOT_STORED } from "./full-disk.ts";
import { handlers } from "./handlers.ts";
import { withoutEndedHoldings } from "./replayed-holdings.ts";
import type { Services } from "./services.ts";

/**
 * Runs one operation, and answers only once what it did or saw is on disk. `mayShow` is given for a
 * read on a full disk: see `full-disk.ts`.
 */
export async function dispatch(
  services: Services,
  name: string,
  input: unknown,
  caller: Caller,
  mayShow?: () => boolean,
): Promise<Answered> {
  const call = new Call(services.conversations.identify(caller), services);
  const mayWrite = !caller.apiKey?.readOnly && !mayShow;
  let answer: Answer;
  try {
    answer = await admit(parseOperationName(name), input, call, mayWrite);
  } catch (error) {
    // Anything unexpected may have left a change half made.
    if (!(error instanceof BusError)) services.store.fail(error);
    answer = failureAnswer(error);
  }
  try {
    const { store } = services;
    await (call.showsOnlyShared ? store.durableExceptLazy() : store.durable());
  } catch (error) {
    if (mayShow?.()) call.notes.push(NOT_STORED);
    else answer = failureAnswer(error);
  }
  if (answer.ok && mayWrite) return { answer, handover: call.handover };
  call.handover?.abandoned();
  return { answer };
}

function requireRights(name: OperationName, { apiKey: key }: Caller): void {
  if (!key) return;
  const { access, reach } = catalogue[name];
  if (access === "admin" || (access === "write" && key.readOnly)) {
    const why = access === "admin" ? "no key may do that" : "this key is read-only";
    throw new BusError("forbidden", `${name} is refused: ${why}. Run it on the server`);
  }
  if (reach === "wide" && !key.wide) throw needsWideKey(name);
}

/** Checks the caller's rights and the input, and sees to it that a keyed change happens once. */
async function admit(
  name: OperationName,
  given: unknown,
  call: Call<Services>,
  mayWrite: boolean,
): Promise<Success> {
  const { access, widePart } = catalogue[name];
  requireRights(name, call.caller);
  const { key, fields } = splitKey(given ?? {});
  const input = parseInput(schemaOf(name), fields, `the input of ${name}`);
  const tooWide = call.confinedTo !== null && widePart?.(input);
  if (tooWide) throw needsWideKey(`${name} with ${tooWide}`);
  const isKeyless = key === undefined || (isOwnKey(key) && isSafeToRepeat(name));
  if (isKeyless || access === "read") return await perform(name, input, call, mayWrite);

  // A repeat is recognised by what its files hold, and not by their names.
  const content = await inlineFiles(input, () => call.files());
  const answer = await call.services.firstAnswers.runOnce(call, key, [name, content], () =>
    perform(name, content, call, mayWrite),
  );
  const isReplay = call.turn === undefined;
  return isReplay ? withoutEndedHoldings(name, answer, call) : answer;
}

/** Runs the handler. Around it, a new caller becomes known, and its delivered mail counts as read. */
async function perform<Name extends OperationName>(
  name: Name,
  input: InputOf<Name>,
  call: Call<Services>,
  mayWrite: boolean,
): Promise<Success> {
  const { threads, mailbox } = call.services;
  const { access, marksRead } = catalogue[name];
  // An archived thread may still run `thread add`, which is how it comes back.
  const thread = access === "admin" && name.startsWith("thread.") ? null : call.caller.thread;
  if (thread !== null) threads.checkCaller(thread);
  const leavesTraces = thread !== null && mayWrite;
  if (leavesTraces && !threads.get(thread)) threads.update(thread, {});
  const result = await handlers[name](input, call);
  // `log --unread` marks just what it shows, through its handover.
  if (marksRead && leavesTraces && !("unread" in input && input.unread)) {
    mailbox.markDeliveredAsRead(thread);
  }
  return call.success(result);
}
