import { attempt, BusError } from "../../base/core/index.ts";

// The `bus` executable loads this on every tool call, so it reads its input without zod.

/** What we use of the JSON that Claude Code and Codex give a hook. */
export interface Payload {
  id: string;
  event: string;
  cwd: string | undefined;
  /** Why a session starts or ends. */
  cause: string | null;
  /** Its id, unless this is of the main agent. */
  subagent: string | undefined;
  prompt: string;
  tool: string;
  /** A field of the tool's input. */
  input(name: string): string | undefined;
}

function fieldOf(value: unknown, name: string): unknown {
  return value instanceof Object ? Reflect.get(value, name) : undefined;
}

function textOf(value: unknown, name: string): string | undefined {
  const field = fieldOf(value, name);
  return typeof field === "string" || typeof field === "number" ? String(field) : undefined;
}

export function readPayload(text: string): Payload {
  const json = attempt((): unknown => JSON.parse(text));
  const [id, event] = [textOf(json, "session_id"), textOf(json, "hook_event_name")];
  if (id === undefined || event === undefined) {
    const remedy = "Set it up with: bus install --help";
    throw new BusError("invalid", `this needs a hook's JSON on stdin. ${remedy}`);
  }
  return {
    id,
    event,
    cwd: textOf(json, "cwd"),
    cause: textOf(json, "source") ?? textOf(json, "reason") ?? null,
    subagent: textOf(json, "agent_id"),
    prompt: textOf(json, "prompt") ?? "",
    tool: textOf(json, "tool_name") ?? "",
    input: (name: string): string | undefined => textOf(fieldOf(json, "tool_input"), name),
  };
}
