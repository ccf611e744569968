import { BusError, EXIT_CODES } from "../core/index.ts";
import type { Answer } from "./answer.ts";
import { readJson } from "./parse.ts";

export const COMMANDS_PATH = "/api/commands";
export const HANDOVERS_PATH = "/api/handovers";

/** A request with `confirm` here gets an id back, and confirms its messages under that id. */
export const HANDOVER_HEADER = "bus-handover";

/** Names a `bus hold`, whose thread makes the call in place of the key's own. */
export const HOLD_HEADER = "bus-hold";
/** Names the holds that the caller runs under, with spaces between. */
export const UNDER_HOLDS_HEADER = "bus-under-holds";

function isAnswer(json: unknown): json is Answer {
  if (!(json instanceof Object && "ok" in json && "exit_code" in json)) return false;
  if (json.ok === true) return "notes" in json && Array.isArray(json.notes);
  const error = "error" in json && json.error;
  if (!(error instanceof Object && "code" in error && "message" in error)) return false;
  return Object.hasOwn(EXIT_CODES, String(error.code));
}

/** Without zod, which takes longer to load than all else that `bus` does with `$BUS_URL`. */
export function readAnswer(text: string, what: string): Answer {
  const json = readJson(text, what);
  if (isAnswer(json)) return json;
  throw new BusError("invalid", `${what} is not from a bus. Check BUS_URL`);
}
