import { BusError } from "../../base/core/errors.ts";
import type { ArgumentsOf, ResultOf } from "../../base/protocol/catalogue.ts";
import type { hookOperations, Inherited } from "../../base/protocol/operations/agents.ts";
import { busHome } from "../../base/system/paths.ts";
import { connectOrStart } from "../client/daemon.ts";
import { HomeConnection } from "../client/home-connection.ts";
import { processOrigin } from "../client/origin.ts";

export type HookOperation = keyof typeof hookOperations;

export interface Answered<Result> {
  result: Result;
  /** Tells the server that the agent has it. */
  written(): Promise<unknown>;
}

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

/** Few hooks need HTTP, so it is built apart, beside the executable. */
export function remoteLine(executable: string): typeof import("./remote-line.ts") {
  return process.getBuiltinModule("node:module").createRequire(executable)("./remote-line.cjs");
}

/**
 * One call to the local server, which `executable` starts if it is given. Without an answer, says
 * whether the server is `absent`, or `lost` the call by dying. The process ends the connection.
 */
export async function ask<Name extends HookOperation>(
  op: Name,
  input: ArgumentsOf<Name>,
  executable: string | undefined,
): Promise<Answered<ResultOf<Name>> | "absent" | "lost"> {
  // In bb, the home is bb's to serve.
  const starts = executable !== undefined && !process.env.BB_THREAD_ID;
  for (;;) {
    const connection = await (starts
      ? connectOrStart(busHome(), executable)
      : HomeConnection.open(busHome()));
    if (!connection) return "absent";
    const id = connection.nextId();
    const origin = { thread: null, cwd: null, userHome: null };
    const reply = await connection.request({ type: "call", id, ...origin, op, input });
    if (reply.type === "lost") return "lost";
    if (reply.type === "refused") throw new BusError("invalid", reply.message);
    if (reply.type === "answer") {
      const { answer, confirm } = reply;
      if (!answer.ok) throw new BusError(answer.error.code, answer.error.message);
      const written = async (): Promise<unknown> =>
        confirm && connection.request({ type: "written", id });
      // An answer's type follows from the name that was called.
      return { result: answer.result as ResultOf<Name>, written };
    }
    await connection.closed;
  }
}
