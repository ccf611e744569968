import {
  BusError,
  boundedText,
  DAY,
  excerpt,
  LIMITS,
  parseDuration,
  parseReason,
  parseStart,
  pastLimit,
  readDuration,
} from "../index.ts";
import { BOARD_LIMITS, type Plan, PRIORITIES, TASK_KINDS } from "./task.ts";

const TAG = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_.:/+#-]{0,63}$/u;
const OTHER_SPELLINGS = new Map([
  ["canceled", "cancelled"],
  ["inprogress", "in_progress"],
  ["inreview", "in_review"],
  ["sub_task", "subtask"],
]);

/** The fields of a plan, as typed. */
export interface TypedPlan
  extends Omit<Partial<Plan>, "kind" | "priority" | "backoffMs" | "startAt" | "pauseMs"> {
  kind?: string;
  priority?: string;
  backoff?: string;
  delay?: string;
}

/** A text as it is compared where letter case is ignored. */
export function fold(text: string): string {
  return text.trim().toLowerCase().normalize();
}

/** One of `choices`, in any letter case, and with a space or a dash for an underscore. */
export function parseChoice<Choice extends string>(
  what: string,
  text: string,
  choices: readonly Choice[],
): Choice {
  const typed = text.trim().toLowerCase().replace(/[ -]/g, "_");
  const choice = choices.find((name) => name === (OTHER_SPELLINGS.get(typed) ?? typed));
  if (choice !== undefined) return choice;
  throw new BusError("invalid", `${what} ${excerpt(text)} is not one of: ${choices.join(", ")}`);
}

/** A label, capability, group, signal or other short name. Letter case is ignored. */
export function parseTag(what: string, text: string): string {
  const tag = fold(text);
  if (TAG.test(tag)) return tag;
  const rule = "one word of up to 64 letters, digits and _ . : / + # -";
  throw new BusError("invalid", `${what} ${excerpt(text)} is not a name: write ${rule}`);
}

export function parseTags(what: string, texts: string[]): string[] {
  return [...new Set(fewEnough(what, texts).map((text) => parseTag(what, text)))].sort();
}

export function parseUniqueKey(text: string): string {
  return boundedText("--unique-key", text, BOARD_LIMITS.titleChars).normalize();
}

/** Text of several lines, which may have been saved on Windows. */
export function parseProse(what: string, text: string, limit: number = LIMITS.fieldChars): string {
  return boundedText(what, text.replaceAll("\r\n", "\n"), limit);
}

export function boundedJson(what: string, value: unknown): unknown {
  const limit = BOARD_LIMITS.jsonChars;
  if (value === undefined || JSON.stringify(value).length <= limit) return value;
  throw pastLimit(what, limit, "characters");
}

/** The fields that were given, checked. */
export function parsePlan(typed: TypedPlan, now: number): Partial<Plan> {
  const { title, kind, priority, description, acceptance, labels, requires, group } = typed;
  const { estimate, payload, attempts, backoff, delay } = typed;
  const plan: Partial<Plan> = {};
  if (title !== undefined) plan.title = boundedText("--title", title, BOARD_LIMITS.titleChars);
  if (kind !== undefined) plan.kind = parseChoice("--kind", kind, TASK_KINDS);
  if (priority !== undefined) plan.priority = parseChoice("--priority", priority, PRIORITIES);
  if (description !== undefined) {
    plan.description = parseProse("--description", description, BOARD_LIMITS.descriptionChars);
  }
  if (acceptance) {
    plan.acceptance = fewEnough("--acceptance", acceptance).map((criterion) =>
      boundedText("--acceptance", criterion, LIMITS.reasonChars),
    );
  }
  if (labels) plan.labels = parseTags("--label", labels);
  if (requires) plan.requires = parseTags("--requires", requires);
  if (group !== undefined) plan.group = parseTag("--group", group);
  if (estimate !== undefined) plan.estimate = estimate;
  if (payload !== undefined) plan.payload = boundedJson("--payload", payload);
  if (attempts !== undefined) plan.attempts = attempts;
  if (backoff !== undefined) plan.backoffMs = parseDuration("--backoff", backoff, DAY);
  if (delay !== undefined) {
    plan.startAt = parseStart("--delay", delay, now);
    plan.pauseMs = readDuration(delay);
  }
  return plan;
}

function fewEnough(what: string, texts: string[]): string[] {
  if (texts.length > BOARD_LIMITS.listItems) throw pastLimit(what, BOARD_LIMITS.listItems, "items");
  return texts;
}

export function parseOptionalReason(text: string | undefined): string | undefined {
  return text === undefined ? undefined : parseReason(text);
}
