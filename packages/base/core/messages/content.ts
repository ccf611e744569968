import { attempt, BusError, boundedText, excerpt, fits, LIMITS, parseDuration } from "../index.ts";
import { parseResource, typeAndName } from "../resources/index.ts";
import { BLANK_ANSWER, flagFor, KINDS, type Kind, REPORT_STATUSES } from "./kinds.ts";

/** What a message says, apart from who sent it to whom. */
export interface Content {
  kind: Kind;
  ref: string | null;
  /** Every field of the kind but `ref` and `ack_of`, in the kind's order. */
  fields: Record<string, string>;
  body: string | null;
}

/** The fields of a stored or listed message, which has them as JSON. */
export function fieldsOf(message: { fields: string }): Content["fields"] {
  return JSON.parse(message.fields);
}

/** A local message's number, or a crossed one's `x7`. */
export type MessageNumber = number | `x${number}`;

/** Checks a message against its kind. `given` holds `ref` and `ack_of` like any other field. */
export function composeMessage(
  kind: Kind,
  given: Record<string, string>,
  rawBody: string | null,
): Content & { ackOf: MessageNumber | null } {
  const wanted = KINDS[kind].fields;
  const takes = `${kind} takes ${wanted.map(flagFor).join(", ") || "only --body-file"}`;
  const unknown = Object.keys(given).find((name) => name !== "ref" && !wanted.includes(name));
  if (unknown !== undefined) {
    throw new BusError("invalid", `unknown field ${excerpt(unknown)}: ${takes}`);
  }
  const checked: Record<string, string> = {};
  for (const name of new Set([...wanted, ...Object.keys(given)])) {
    const value = given[name];
    if (value === undefined) throw new BusError("invalid", `${flagFor(name)} is missing: ${takes}`);
    checked[name] = checkField(kind, name, value);
  }
  if (kind === "note" && rawBody === null) {
    throw new BusError("invalid", "a note needs a body: write it to a file and pass --body-file");
  }
  const { ref = null, ack_of: ackOf, ...fields } = checked;
  const body = rawBody === null ? null : cleanBody(rawBody, "the body");
  return { kind, ref, fields, body, ackOf: ackOf === undefined ? null : parseMessageNumber(ackOf) };
}

/** A branch may be named by its remote's URL, and that may hold a password, so only its name is kept. */
function checkRef(kind: Kind, name: string, value: string): string {
  const mayBeText = !KINDS[kind].fields.includes(name) && !/^branch:\S*:\/\//i.test(value);
  const parse = (): string => parseResource(value, null).spelled;
  const spelled = mayBeText ? (attempt(parse) ?? value) : parse();
  if (name === "ref" && kind === "merge-ready" && typeAndName(value)[0] !== "pr") {
    throw new BusError("invalid", "merge-ready is about a pull request: its --ref must be a pr:");
  }
  return spelled;
}

function checkField(kind: Kind, name: string, text: string): string {
  const longer: Record<string, number> = { ref: LIMITS.resourceChars, reason: LIMITS.reasonChars };
  const value = boundedText(flagFor(name), text, longer[name] ?? LIMITS.fieldChars);
  if (name === "ttl") parseDuration("--ttl", value);
  if (name === "ref" || name === "resource") return checkRef(kind, name, value);
  if (name === "answer" && value === BLANK_ANSWER) {
    throw new BusError("invalid", `write your answer in place of ${BLANK_ANSWER}`);
  }
  if (name !== "status") return value;
  if (REPORT_STATUSES.includes(value.toLowerCase())) return value.toLowerCase();
  throw new BusError(
    "invalid",
    `--status ${excerpt(value)} is not one of ${REPORT_STATUSES.join(", ")}`,
  );
}

export function cleanBody(text: string, source: string): string {
  const body = text.replace(/\r\n?/g, "\n").trim().toWellFormed();
  if (body === "") throw new BusError("invalid", `${source} is empty`);
  if (!fits(body, LIMITS.bodyChars)) throw bodyTooLong(source);
  return body;
}

export function bodyTooLong(source: string): BusError {
  return new BusError(
    "limit",
    `${source} is past the cap of ${LIMITS.bodyChars} characters, and there is no override. ` +
      "Put the long text in a file, task or PR, and send its --ref",
  );
}

export function parseMessageNumber(text: string): MessageNumber {
  const [, crossed, digits] = /^#?(x?)0*([1-9]\d{0,14})$/i.exec(text.trim()) ?? [];
  if (digits !== undefined) return crossed ? `x${Number(digits)}` : Number(digits);
  throw new BusError("invalid", `${excerpt(text)} is not a message number: write 12 or x12`);
}
