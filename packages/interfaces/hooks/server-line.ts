import { BusError } from "../../base/core/index.ts";
import {
  type Answered,
  type ArgumentsOf,
  type hookOperations,
  type Inherited,
  type PrintedAnswer,
  type ResultOf,
  resultOf,
} from "../../base/protocol/index.ts";
import { busHome } from "../../base/system/index.ts";
import { NOBODY, processOrigin, repeatLost, SocketTransport } from "../client/index.ts";

// A hook's calls to its server. The end of the process closes their connections.

/** The catalogue marks each of them as safe to repeat. */
type HookOperation = keyof typeof hookOperations;

/** Whom this process's environment makes it. A payload's id comes before what that says. */
export function inheritedBy(conversation?: string): Inherited {
  const { thread, conversations = [], pid, holds } = processOrigin();
  const all = conversation === undefined ? conversations : [conversation, ...conversations];
  return { thread, conversations: all, pid, holds, hosted: !!process.env.BB_THREAD_ID };
}

/** Rejects after `ms`, since a program lets an action through when its hook times out. */
export function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const late = (): void => reject(new BusError("internal", "the server does not answer"));
    setTimeout(late, ms).unref();
    work.then(resolve, reject);
  });
}

/** Whether the agent's commands go to `$BUS_URL`. Those of `bb bus` never do. */
export function isRemote(): boolean {
  return !!process.env.BUS_URL && !process.env.BB_THREAD_ID;
}

/** What few hooks need is built apart, beside the executable. */
export function loadBeside<Module>(executable: string, bundle: string): Module {
  return process.getBuiltinModule("node:module").createRequire(executable)(`./${bundle}.cjs`);
}

/**
 * Undefined when no local server runs. With `start`, `executable` starts one first. End the handover
 * once the agent has the result.
 */
export async function ask<Name extends HookOperation>(
  op: Name,
  input: ArgumentsOf<Name>,
  executable: string,
  start: boolean = true,
): Promise<(Answered & { result: ResultOf<Name> }) | undefined> {
  // A path is a file of this machine, and only this machine's server has claims on it.
  const namesFiles = "paths" in input && input.paths.length > 0;
  const answered = await (isRemote() && !namesFiles
    ? askRemotely(op, input, executable)
    : askLocally({ op, ...input }, executable, start));
  // An answer's type follows from the name that was called.
  return answered && { ...answered, result: resultOf(answered.answer) as ResultOf<Name> };
}

async function askRemotely(op: string, input: object, executable: string): Promise<Answered> {
  const { connect } = loadBeside<typeof import("../client/connect.ts")>(executable, "connect");
  return (await connect()).exchange(op, input);
}

/** It goes as the command line `bus call`, so that a daemon from before an upgrade makes way. */
async function askLocally(
  call: object,
  executable: string,
  start: boolean,
): Promise<Answered | undefined> {
  const argv = ["call", "--", JSON.stringify(call)];
  // In bb, the home is bb's to serve.
  const starter = process.env.BB_THREAD_ID ? undefined : executable;
  // The user's git config may say which repository a file is in.
  const origin = { ...NOBODY, userHome: processOrigin().userHome };
  const send = (using: string | undefined): Promise<PrintedAnswer | undefined> =>
    new SocketTransport(busHome(), using).run(origin, { argv });
  try {
    // A server that dies during the call is started again, whatever `start` says.
    const { printed, handover } =
      (await send(start ? starter : undefined)) ??
      (await repeatLost(() => send(starter), { isSafe: true }));
    return { answer: JSON.parse(printed.stdout), handover };
  } catch (error) {
    if (error instanceof BusError && error.code === "unavailable") return undefined;
    throw error;
  }
}
