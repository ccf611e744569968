import { LIMITS, messageOf } from "../core/index.ts";

// V8's own message may quote the input, which may hold a token, and for some faults has no position.

/** What is wrong with a text that `JSON.parse` refuses, and where. It never quotes the text. */
export function jsonFaultIn(text: string): string {
  const at = statedPosition(text) ?? searchedPosition(text);
  if (at === undefined) return "it has a character that does not belong";
  if (at >= text.trimEnd().length) return at === 0 ? "it is empty" : "it ends too soon";
  const before = text.slice(0, at);
  const column = at - before.lastIndexOf("\n");
  const line = text.includes("\n") ? `line ${before.split("\n").length}, ` : "";
  return `${causeOf(before.trimEnd(), text.slice(at))}, at ${line}column ${column}`;
}

function causeOf(before: string, rest: string): string {
  if (/^(?:\/[/*]|#)/.test(rest)) return "it has a comment";
  if (before.endsWith(",") && /^[\]}]/.test(rest)) return "a comma has nothing after it";
  if (/^(?:NaN|Infinity|None|True|False|undefined)\b/.test(rest)) {
    return "only numbers, true, false and null go without quotes";
  }
  if (/^['`“”‘’]/.test(rest)) return 'a text needs plain " quotes';
  if (/^[\n\r\t]/.test(rest)) return "a text has a raw line break or tab, or is not closed";
  if (before.endsWith("\\")) return "a backslash must be doubled";
  if (/^["[{]/.test(rest)) return "a comma or a colon is missing";
  return /^\p{L}/u.test(rest) ? 'a word needs " quotes' : "a character does not belong";
}

/** Where the parser stops. That is the end, for a text that is sound so far. */
function statedPosition(text: string): number | undefined {
  try {
    JSON.parse(text);
    return text.length;
  } catch (error) {
    const message = messageOf(error);
    if (message.startsWith("Unexpected end")) return text.length;
    const [, position] = /at position (\d+)(?: \(line \d+ column \d+\))?$/.exec(message) ?? [];
    return position === undefined ? undefined : Number(position);
  }
}

/** Bisects for the longest start of the text that is sound so far. */
function searchedPosition(text: string): number | undefined {
  if (text.length > LIMITS.frameBytes) return undefined;
  let [sound, broken] = [0, text.length];
  while (broken - sound > 1) {
    const middle = (sound + broken) >> 1;
    if (statedPosition(text.slice(0, middle)) === middle) sound = middle;
    else broken = middle;
  }
  return sound;
}
