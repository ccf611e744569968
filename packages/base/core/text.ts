// Users' text reaches terminals and agents' prompts. It must never start a line of its own,
// move a cursor, reorder what is shown, or hide in invisible tag characters.
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\u{E0000}-\u{E007F}]/gu;
const SHORT_ESCAPES: Record<string, string> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function escapeCharacter(character: string): string {
  const hex = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return SHORT_ESCAPES[character] ?? character.split("").map(hex).join("");
}

/** `text` on one line, with every control character spelled out. */
export function oneLine(text: string): string {
  return text.replace(UNSAFE, escapeCharacter);
}

/** JSON that is safe to print: `JSON.stringify` leaves some control characters as they are. */
export function printableJson(value: unknown): string {
  return oneLine(JSON.stringify(value));
}

/** The value of a `k=v` pair: bare when it is one plain word, else a JSON string. */
export function quoteValue(text: string): string {
  return /^[^\s"\\=\p{C}]+$/u.test(text) ? text : printableJson(text);
}

/** Marks every line of `text` as a quotation. */
export function quoteLines(text: string): string {
  const quote = (line: string): string => `> ${oneLine(line.replaceAll("\t", "    "))}`;
  return text.split("\n").map(quote).join("\n");
}

/** `text` as one word of a command that we suggest. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${oneLine(text).replaceAll("'", "'\\''")}'`;
}

const QUOTED = /^(?:(["'`])(.+)\1|[“„](.+)[”“]|‘(.+)’|<(.+)>)$/s;

/** `text` without the quotes or brackets that prose puts around a value. */
export function unquote(text: string): string {
  return text.replace(QUOTED, "$2$3$4$5");
}

/** Bad input, short enough to repeat in an error. */
export function excerpt(text: string): string {
  return `'${oneLine(text.length > 80 ? `${text.slice(0, 80)}…` : text)}'`;
}

/** ISO 8601, in UTC. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString();
}

/** JSON that is the same for equal values, in whatever order their fields were written. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_name, part: unknown) =>
    typeof part !== "object" || part === null || Array.isArray(part)
      ? part
      : Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1))),
  );
}
