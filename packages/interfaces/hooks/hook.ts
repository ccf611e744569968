import { readSync } from "node:fs";
import { BusError, messageOf, systemCodeOf } from "../../base/core/errors.ts";
import { pastLimit } from "../../base/core/limits.ts";
import type { InputOf } from "../../base/protocol/catalogue.ts";
import type { AgentProgram } from "../../base/protocol/operations/agents.ts";
import type { Printed } from "../../base/protocol/socket.ts";
import { asNotes } from "../cli/output.ts";
import { type Payload, readPayload } from "./payload.ts";
import { refusalOfCommit } from "./pre-commit.ts";
import { refusalOfTool } from "./pre-tool.ts";
import { ask, inheritedBy, isRemote, within } from "./server-line.ts";

// A hook runs on every tool call, so this is built into the `bus` executable and loads no library.

export interface HookContext {
  executable: string;
  /** Returns whether all of it was written. */
  show(printed: Printed): Promise<boolean>;
}

type Event = InputOf<"hook.event">["event"];

const EVENTS: Record<string, Event> = {
  SessionStart: "start",
  UserPromptSubmit: "prompt",
  PostToolUse: "tool",
  PostToolUseFailure: "tool",
  Stop: "stop",
  StopFailure: "idle",
  Interrupt: "idle",
  SessionEnd: "end",
};
/** Both programs show stderr to the model at this code: as a refusal, or as the start of a turn. */
const TO_THE_MODEL = 2;
const TOOL_WITHIN_MS = 3_000;
const EVENT_WITHIN_MS = 20_000;
const RECONNECT_MS = 1_000;
const CHUNK_BYTES = 65_536;
/** A payload may hold a whole file that a tool read or wrote. */
const PAYLOAD_BYTES = 64 * 1024 * 1024;

function json(value: unknown): Printed {
  return { exitCode: 0, stdout: `${JSON.stringify(value)}\n`, stderr: "" };
}

/**
 * Undefined as soon as it is too long. It does without `process.stdin`, whose streams cost more to
 * load than all else that most hooks do.
 */
async function readStdin(): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let total = 0; total <= PAYLOAD_BYTES; ) {
    try {
      const bytes = readSync(0, chunk);
      if (bytes === 0) return Buffer.concat(chunks).toString();
      chunks.push(Buffer.from(chunk.subarray(0, bytes)));
      total += bytes;
    } catch (error) {
      // The program may have given us a pipe that does not block.
      if (systemCodeOf(error) !== "EAGAIN") throw error;
      await new Promise((resolve) => setTimeout(resolve, 1));
    }
  }
  return undefined;
}

/** `bus hook`, to the end of the process. With `wake` it waits for news. */
export async function runHook(
  target: AgentProgram | "git",
  wake: boolean,
  context: HookContext,
  drafted: boolean = false,
): Promise<never> {
  // Exit code 1 stops a commit. An agent's program shows the error to its user and goes on, except
  // before a tool call: the installed command makes a refusal of that.
  await (target === "git" ? guardCommit(drafted, context) : respond(target, wake, context)).catch(
    (error: unknown) =>
      context.show({ exitCode: 1, stdout: "", stderr: asNotes([messageOf(error)]) }),
  );
  process.exit();
}

async function guardCommit(drafted: boolean, { executable, show }: HookContext): Promise<void> {
  const refusal = await refusalOfCommit(drafted, executable);
  if (refusal !== null) await show({ exitCode: 1, stdout: "", stderr: asNotes([refusal]) });
}

async function respond(program: AgentProgram, wake: boolean, context: HookContext): Promise<void> {
  const text = await readStdin();
  if (text === undefined) {
    // It may be a tool call, which must not pass unchecked.
    const stderr = asNotes([
      pastLimit("the hook's input", PAYLOAD_BYTES, "bytes (64 MiB)").message,
    ]);
    return void (await context.show({ exitCode: TO_THE_MODEL, stdout: "", stderr }));
  }
  const payload = readPayload(text);
  if (wake) return waitToWake(payload, context);
  if (payload.event === "PreToolUse") return guard(program, payload, context);
  const event = EVENTS[payload.event];
  // A subagent acts as its conversation's thread, and leaves the mail to the main agent.
  if (event && !payload.fromSubagent) await report(program, event, payload, context);
}

async function guard(program: AgentProgram, payload: Payload, context: HookContext): Promise<void> {
  const refusal = await refusalOfTool(payload, context.executable);
  if (refusal !== null) {
    await context.show({ exitCode: TO_THE_MODEL, stdout: "", stderr: asNotes([refusal]) });
  } else if (
    program === "claude" &&
    payload.tool === "Bash" &&
    payload.input("command") === "bus recv"
  ) {
    // An agent that is woken while its user is away must be able to read why.
    const allow = { hookEventName: payload.event, permissionDecision: "allow" };
    await context.show(json({ hookSpecificOutput: allow }));
  }
}

async function report(
  program: AgentProgram,
  reported: Event,
  { id, cause, prompt, event: hookEventName }: Payload,
  { executable, show }: HookContext,
): Promise<void> {
  const { pid, ppid } = process;
  const { HOME, PATH, CODEX_HOME } = process.env;
  // Our own wake comes back as a prompt, and has said all that there is to say.
  const event = reported === "prompt" && prompt.includes("[bus] ") ? "tool" : reported;
  const env = program === "codex" ? { HOME, PATH, CODEX_HOME } : {};
  const input = {
    program,
    id,
    event,
    cause: cause ?? null,
    inherited: inheritedBy(id),
    pid,
    ppid,
    env,
  };
  const asked = ask("hook.event", input, {
    executable,
    start: event !== "tool",
    remote: isRemote(),
  });
  const answer = await within(event === "tool" ? TOOL_WITHIN_MS : EVENT_WITHIN_MS, asked);
  if (!answer || answer.result.notice === null) return;
  const { notice } = answer.result;
  const output =
    event === "stop"
      ? { decision: "block", reason: notice }
      : { hookSpecificOutput: { hookEventName, additionalContext: notice } };
  if ((await show(json(output))) && answer.handover)
    await within(TOOL_WITHIN_MS, answer.handover.written());
}

async function waitToWake({ id }: Payload, { executable, show }: HookContext): Promise<void> {
  const { BB_THREAD_ID, CLAUDE_CODE_ENTRYPOINT, CLAUDE_CODE_SESSION_ATTENDED } = process.env;
  // Without a terminal, Claude Code waits for this hook to end, and so would never exit.
  const inTerminal = CLAUDE_CODE_ENTRYPOINT === "cli" && CLAUDE_CODE_SESSION_ATTENDED !== "0";
  if (BB_THREAD_ID || isRemote() || !inTerminal) return;
  const parent = process.ppid;
  // A server that died is started again. One that was told to stop is waited for.
  const route = { executable, start: false, remote: false };
  while (process.ppid === parent) {
    const answer = await ask("hook.wait", { id, pid: process.pid, ppid: parent }, route).catch(
      (error: unknown): undefined => {
        // After a failed commit the server builds itself anew, and can be asked again.
        if (!(error instanceof BusError && error.code === "internal")) throw error;
      },
    );
    if (!answer) {
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
      continue;
    }
    if (answer.result.notice === null) return;
    await show({ exitCode: TO_THE_MODEL, stdout: "", stderr: `${answer.result.notice}\n` });
    return answer.handover?.written();
  }
}
