import {
  attempt,
  BusError,
  boundedText,
  canonicalJson,
  excerpt,
  LIMITS,
  unquote,
} from "../index.ts";
import { fold } from "./fields.ts";
import type { Condition, Task } from "./task.ts";

const FIELD = /^[^[\]"'`(){}|&*]+$/;
const ONE_QUOTED_TEXT = /^(?:'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’)$/;
/** Operators, lists, patterns, templates and stray quotes: none would ever equal a result. */
const EXPRESSION = /^[<>~!$^%/[{("'`“‘]|[=|&,;*]|\s(?:and|or|AND|OR)\s|["'`”’}]$/;
/** What other workflow languages put before a result's fields. */
const RESULT = /^(?:result|outputs?)$/i;
/** A question about how a step ended, and not about its result. */
const ABOUT_STATE =
  /^(?:state|status|outcome|result|)=(?:done|success|succeeded|completed?|finished|failed|failure)$/;

/** Reads `STEP=VALUE`, or `STEP.field.field=VALUE`. */
export function parseCondition(text: string): Omit<Condition, "blocker"> & { reference: string } {
  const typed = boundedText("--when", text, LIMITS.reasonChars);
  const refuse = (why: string): BusError =>
    new BusError("invalid", `--when ${excerpt(text)} is not a condition. ${why}`);
  const [, subject = "", equals] = /^([^=!<>~]+)={1,3}\s*([^=\s].*)$/s.exec(typed) ?? [];
  const [reference, ...path] = subject
    .replace(/\[(\d+)\]/g, ".$1")
    .split(".")
    .map((name) => name.trim());
  if (!reference || !equals || !path.every((name) => FIELD.test(name))) {
    throw refuse("Only = compares: write it like AG-1=yes or AG-1.verdict=approved");
  }
  if (EXPRESSION.test(equals) && !ONE_QUOTED_TEXT.test(equals) && jsonIn(equals) === undefined) {
    throw refuse(
      'It compares with one value, and has no "and", "or", list or pattern: have the step answer the question in its result. If that is all one text, put it in quotes',
    );
  }
  return { reference, path, equals };
}

/**
 * Whether a closed blocker meets a condition. It is `unclear` where the condition seems to look in
 * the wrong place: skipping the step would let those after it run.
 */
export function judge(condition: Condition, blocker: Task): "met" | "unmet" | "unclear" {
  if (blocker.state !== "done") return "unmet";
  const { path, equals } = condition;
  const { result } = blocker;
  const value = valueAt(result, path);
  if (matches(value, equals)) return "met";
  if (value !== undefined && !isObject(value)) return "unmet";
  // That some other field is `true` or `0` says little, unless it has the name that was asked for.
  const name = fold(path.at(-1) ?? "");
  const misplaced =
    ABOUT_STATE.test(fold(`${path.join(".")}=${unquote(equals)}`)) ||
    leavesOf(value).some(([, leaf]) => matches(leaf, equals)) ||
    leavesOf(result).some(
      ([key, leaf]) => (typeof leaf === "string" || fold(key) === name) && matches(leaf, equals),
    );
  return misplaced ? "unclear" : "unmet";
}

function valueAt(result: unknown, path: string[]): unknown {
  let value = result;
  for (const [depth, wanted] of path.entries()) {
    // A worker may hand in its JSON as a text.
    const container = typeof value === "string" ? jsonIn(value) : value;
    const fields = isObject(container) ? Object.entries(container) : [];
    if (Array.isArray(container)) fields.push(["length", container.length]);
    const field =
      fields.find(([name]) => name === wanted) ??
      fields.find(([name]) => fold(name) === fold(wanted));
    if (field || depth > 0 || !RESULT.test(wanted)) value = field?.[1];
  }
  return value;
}

/** With or without quotes, a text matches in any letter case, and any other value as JSON. */
function matches(value: unknown, equals: string): boolean {
  const quoted = jsonIn(equals);
  const wanted = typeof quoted === "string" ? quoted : unquote(equals);
  if (typeof value === "string") return [equals, wanted].map(fold).includes(fold(value));
  if (typeof value === "boolean")
    return (value ? /^(?:true|yes)$/i : /^(?:false|no)$/i).test(wanted);
  if (value === null) return fold(wanted) === "null";
  const json = jsonIn(wanted);
  return value !== undefined && json !== undefined && canonicalJson(value) === canonicalJson(json);
}

/** Each value within `value` that holds no other, with the name of its field. */
function leavesOf(value: unknown, name: string = ""): [name: string, leaf: unknown][] {
  if (!isObject(value)) return [[name, value]];
  return Object.entries(value).flatMap(([key, part]) => leavesOf(part, key));
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

function jsonIn(text: string): unknown {
  return attempt(() => JSON.parse(text));
}

export function spellCondition(blocker: string, { path, equals }: Condition): string {
  return `${[blocker, ...path].join(".")}=${equals}`;
}
