import { existsSync, readSync } from "node:fs";
import { BusError, messageOf, pastLimit, systemCodeOf } from "../../base/core/index.ts";
import type { AgentProgram, Handover, InputOf, Printed } from "../../base/protocol/index.ts";
import { busHome, homeSocket } from "../../base/system/index.ts";
import { asNotes } from "../cli/index.ts";
import { editedFiles, type Payload, READS_MAIL, readPayload } from "../guard/index.ts";
import { refusalOfCommit } from "./pre-commit.ts";
import { refusalOfTool } from "./pre-tool.ts";
import { ask, inheritedBy, isRemote, within } from "./server-line.ts";

// A hook may run on every tool call, so this is built into the `bus` executable and loads no library.

interface HookContext {
  executable: string;
  /** Returns whether all of it was written. */
  show(printed: Printed): Promise<boolean>;
}

/** What a hook prints. Its handover ends once that is written. */
type Reply = Partial<Printed> & { handover?: Handover | undefined };
type Event = InputOf<"hook.event">["event"];

const EVENTS: Record<string, Event> = {
  SessionStart: "start",
  UserPromptSubmit: "prompt",
  PostToolUse: "tool",
  PostToolUseFailure: "tool",
  PermissionRequest: "ask",
  Elicitation: "ask",
  Stop: "stop",
  StopFailure: "idle",
  Interrupt: "idle",
  SessionEnd: "end",
};
/** Codex's tool for a question. Claude Code's comes as a request for permission. */
export const ASKS_USER = "request_user_input";
/** Both programs show stderr to the model at this code: as a refusal, or as the start of a turn. */
const TO_THE_MODEL = 2;
const TOOL_WITHIN_MS = 3_000;
const EVENT_WITHIN_MS = 20_000;
const RECONNECT_MS = 1_000;
const CHUNK_BYTES = 65_536;
/** A payload may hold a whole file that a tool read or wrote. */
const PAYLOAD_BYTES = 64 * 1024 * 1024;

const json = (value: unknown): Reply => ({ stdout: `${JSON.stringify(value)}\n` });
const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
const failure = (exitCode: number, why: string): Reply => ({ exitCode, stderr: asNotes([why]) });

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
      await sleep(1);
    }
  }
  return undefined;
}

/** `bus hook`, to the end of the process. With `wake` it waits for news. */
export async function runHook(
  target: AgentProgram | "git",
  wake: boolean,
  { executable, show }: HookContext,
  drafted: boolean = false,
): Promise<never> {
  const replying =
    target === "git" ? guardCommit(drafted, executable) : respond(target, wake, executable);
  // Exit code 1 stops a commit. An agent's program shows the error to its user and goes on, except
  // before a tool call: the installed command makes a refusal of that.
  const { handover, ...printed } = await replying.catch((error) => failure(1, messageOf(error)));
  const isShown = await show({ exitCode: 0, stdout: "", stderr: "", ...printed });
  // If the server misses this, it only tells the agent again.
  if (isShown && handover) await Promise.allSettled([within(TOOL_WITHIN_MS, handover.written())]);
  process.exit();
}

async function guardCommit(drafted: boolean, executable: string): Promise<Reply> {
  const refusal = await refusalOfCommit(drafted, executable);
  return refusal === null ? {} : failure(1, refusal);
}

async function respond(program: AgentProgram, wake: boolean, executable: string): Promise<Reply> {
  const text = await readStdin();
  if (text === undefined) {
    // It may be a tool call, which must not pass unchecked.
    const { message } = pastLimit("the hook's input", PAYLOAD_BYTES, "bytes (64 MiB)");
    return failure(TO_THE_MODEL, message);
  }
  const payload = readPayload(text);
  if (wake) return waitToWake(payload, executable);
  if (payload.event !== "PreToolUse") return report(program, payload, executable);
  if (payload.tool !== ASKS_USER) return guard(program, payload, executable);
  // A failure here would refuse the question.
  return report(program, { ...payload, event: "PermissionRequest" }, executable).catch(() => ({}));
}

async function guard(program: AgentProgram, payload: Payload, executable: string): Promise<Reply> {
  const refusal = await refusalOfTool(payload, executable);
  if (refusal !== null) return failure(TO_THE_MODEL, refusal);
  const readsMail = payload.tool === "Bash" && payload.input("command") === READS_MAIL;
  const allow = { hookEventName: payload.event, permissionDecision: "allow" };
  return program === "claude" && readsMail ? json({ hookSpecificOutput: allow }) : {};
}

/** What a tool has edited. A server at `BUS_URL` cannot look at this machine's files. */
function editedIn(payload: Payload): string[] | undefined {
  return payload.event !== "PostToolUse" || isRemote() ? undefined : editedFiles(payload);
}

function eventOf({ event, subagent, prompt }: Payload): Event | undefined {
  // A subagent acts as its conversation's thread, and leaves the notices to the main agent.
  if (subagent !== undefined && EVENTS[event] !== "ask") {
    return EVENTS[event] === "tool" ? "subagent" : undefined;
  }
  // Our own wake comes back as a prompt, and has said all that there is to say.
  return EVENTS[event] === "prompt" && prompt.includes("[bus] ") ? "tool" : EVENTS[event];
}

async function report(program: AgentProgram, payload: Payload, executable: string): Promise<Reply> {
  const { id, cause, cwd, subagent, event: hookEventName } = payload;
  const [event, edited] = [eventOf(payload), editedIn(payload)];
  if (!event) return {};
  const { pid, ppid } = process;
  const { HOME, PATH, CODEX_HOME } = process.env;
  const env = program === "codex" ? { HOME, PATH, CODEX_HOME } : {};
  const inherited = inheritedBy(id);
  const input = { program, id, event, cause, cwd, edited, subagent, inherited, pid, ppid, env };
  const isOfTool = event === "tool" || event === "subagent" || event === "ask";
  // A tool's hook starts a server only in place of one that has died, or that makes way for it.
  const start = !isOfTool || existsSync(homeSocket(busHome()));
  const asked = ask("hook.event", input, executable, start);
  const limitMs = isOfTool ? TOOL_WITHIN_MS : EVENT_WITHIN_MS;
  const { result, handover } = (await within(limitMs, asked)) ?? {};
  if (!result?.notice) return {};
  const output =
    event === "stop"
      ? { decision: "block", reason: result.notice }
      : { hookSpecificOutput: { hookEventName, additionalContext: result.notice } };
  return { ...json(output), handover };
}

async function waitToWake({ id }: Payload, executable: string): Promise<Reply> {
  const { BB_THREAD_ID, CLAUDE_CODE_ENTRYPOINT, CLAUDE_CODE_SESSION_ATTENDED } = process.env;
  // Without a terminal, Claude Code waits for this hook to end, and so would never exit.
  const inTerminal = CLAUDE_CODE_ENTRYPOINT === "cli" && CLAUDE_CODE_SESSION_ATTENDED !== "0";
  if (BB_THREAD_ID || isRemote() || !inTerminal) return {};
  const { pid, ppid } = process;
  // A server that died is started again. One that was told to stop is waited for.
  for (; process.ppid === ppid; await sleep(RECONNECT_MS)) {
    const answer = await ask("hook.wait", { id, pid, ppid }, executable, false).catch((error) => {
      // After a failed commit the server builds itself anew, and can be asked again.
      if (!(error instanceof BusError && error.code === "internal")) throw error;
    });
    if (!answer) continue;
    const { result, handover } = answer;
    return result.notice ? { exitCode: TO_THE_MODEL, stderr: `${result.notice}\n`, handover } : {};
  }
  return {};
}
