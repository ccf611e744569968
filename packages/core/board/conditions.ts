import { canonicalJson } from "../canonical-json.ts";
import { attempt, BusError } from "../errors.ts";
import { boundedText, LIMITS } from "../limits.ts";
import { excerpt } from "../text.ts";
import type { Condition, Task } from "./task.ts";

export interface TypedCondition extends Omit<Condition, "blocker"> {
  reference: string;
}

/** Reads `STEP=VALUE`, or `STEP.field.field=VALUE`. */
export function parseCondition(text: string): TypedCondition {
  const typed = boundedText("--when", text, LIMITS.reasonChars);
  const [, subject, equals] = /^([^=!<>~]+)={1,3}([^=].*)$/s.exec(typed) ?? [];
  const [reference, ...path] = subject?.trim().split(".") ?? [];
  if (reference && equals && !path.includes("")) return { reference, path, equals: equals.trim() };
  throw new BusError(
    "invalid",
    `--when ${excerpt(text)} is not a condition. Only = compares: write it like AG-1=yes or AG-1.verdict=approved`,
  );
}

/** A text matches as it is or in JSON's quotes, and any other value as JSON. */
export function holds({ path, equals }: Condition, blocker: Task): boolean {
  let value = blocker.result;
  for (const field of path) {
    const fields = typeof value === "object" && value !== null ? Object.entries(value) : [];
    value = fields.find(([name]) => name === field)?.[1];
  }
  return blocker.state === "done" && (value === equals || isJsonOf(value, equals));
}

function isJsonOf(value: unknown, text: string): boolean {
  return attempt(() => canonicalJson(value) === canonicalJson(JSON.parse(text))) ?? false;
}

export function spellCondition(blocker: string, { path, equals }: Condition): string {
  return `${[blocker, ...path].join(".")}=${equals}`;
}
