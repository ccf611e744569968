import type { z } from "zod";
import { BusError, oneLine } from "../core/index.ts";
import { jsonFaultIn } from "./json-fault.ts";

/** Parses `value`, or refuses it with the field at fault. */
export function parseAs<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const { issues } = parsed.error;
  // A misspelt field is also a missing one, and its spelling is the cause.
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const field = issue?.path.length ? `${issue.path.join(".")}: ` : "";
  const message = issue?.message.replace(/^Invalid input: .* received undefined$/, "it is missing");
  const detail = oneLine(`${field}${message}`.slice(0, 300));
  throw new BusError("invalid", `${what} is not valid: ${detail}`);
}

export function readJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BusError("invalid", `${what} is not JSON: ${jsonFaultIn(text)}`);
  }
}

export function parseJson<T>(schema: z.ZodType<T>, text: string, what: string): T {
  return parseAs(schema, readJson(text, what), what);
}

/** An operation as one JSON object: its name under `op`, beside its fields. */
export interface Command {
  op: string;
  input: Record<string, unknown>;
}

export function parseCommand(text: string): Command {
  const json = readJson(text.trim(), "the command");
  if (json instanceof Object && "op" in json) {
    const { op, ...input } = json;
    if (typeof op === "string") return { op, input };
  }
  throw new BusError(
    "invalid",
    'the command must be an object with an op, such as {"op":"claims"}. See: bus schema',
  );
}
