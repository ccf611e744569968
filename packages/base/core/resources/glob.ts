import { expand } from "brace-expansion";
import { hasWildcard } from "./wildcards.ts";

// Glob libraries match a pattern against a name. Claims need more: whether two patterns can match
// one name. A pattern is a sequence of segments and `**`, a segment is a sequence of characters
// and `*`, and the same search decides both levels.

export const ANY_RUN = Symbol("any run");
type Sequence<T> = (T | typeof ANY_RUN)[];

/** One character, or a set of them. */
type Character = string | RegExp;

interface Segment {
  text: string;
  /** Absent when the segment is literal. */
  characters?: Sequence<Character>;
}

export type Pattern = Sequence<Segment>;

const ANY_CHARACTER = /./su;
const EXTGLOB = /[@!+*?]\(.*\)/;
const TOKEN = /\\.|\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]|./gsu;
/** Keeps a comparison quick. A pattern that expands further is taken to match everything. */
const MAX_EXPANDED_CHARS = 2048;

/** Whether the alternatives of `glob`'s braces have more than `chars` characters together. */
export function expandsPast(glob: string, chars: number): boolean {
  return glob.length > chars || expand(glob, { max: chars + 2 }).join("/").length > chars;
}

export function literalPattern(path: string): Pattern {
  return path.split("/").map((text) => ({ text }));
}

/** One pattern for each alternative of `glob`'s braces. Where unsure, they match too much. */
export function compileGlob(glob: string): Pattern[] {
  const alternatives = expand(glob, { max: MAX_EXPANDED_CHARS });
  const tooWide = alternatives.join("/").length >= MAX_EXPANDED_CHARS - 1;
  if (tooWide || /[@!+*?]\([^)]*\//.test(glob)) return [[ANY_RUN]];
  const segmentsOf = (path: string): string[] => path.split("/").filter((s) => s && s !== ".");
  return alternatives.map((alternative) => segmentsOf(alternative).map(compileSegment));
}

function compileSegment(text: string): Segment | typeof ANY_RUN {
  if (text === "**") return ANY_RUN;
  if (EXTGLOB.test(text)) return { text, characters: [ANY_RUN] };
  if (!hasWildcard(text)) return { text };
  const characters = (text.match(TOKEN) ?? []).map(compileToken);
  const literal = characters.every((character) => typeof character === "string");
  return literal ? { text: characters.join("") } : { text, characters };
}

function compileToken(token: string): Character | typeof ANY_RUN {
  if (token === "*") return ANY_RUN;
  if (token === "?") return ANY_CHARACTER;
  if (token.startsWith("\\")) return token.slice(1) || token;
  if (!token.startsWith("[") || token === "[") return token;
  // Only plain sets are read; `[z-a]` and `[[:alpha:]]` stand for any character.
  const [, negated, members] = /^\[([!^]?)([\w.-]+)\]$/.exec(token) ?? [];
  const backwards = members?.match(/.-./g)?.some((range) => range.charAt(0) > range.charAt(2));
  if (members === undefined || backwards) return ANY_CHARACTER;
  return new RegExp(`[${negated ? "^" : ""}${members}]`, "u");
}

export function patternsMeet(a: Pattern, b: Pattern): boolean {
  return sequencesMeet(a, b, segmentsMeet);
}

/** Whether `pattern` spells out every segment of `path` before anything else. */
export function startsBelow(pattern: Pattern, path: string): boolean {
  return path.split("/").every((text, index) => {
    const segment = pattern[index];
    return segment !== ANY_RUN && segment?.text === text;
  });
}

function segmentsMeet(a: Segment, b: Segment): boolean {
  // Equal text also covers `[id]`, claimed as a glob before a folder of that name was made.
  if (a.text === b.text) return true;
  if (!a.characters && !b.characters) return false;
  return sequencesMeet(a.characters ?? [...a.text], b.characters ?? [...b.text], charactersMeet);
}

function charactersMeet(a: Character, b: Character): boolean {
  if (typeof a === "string") return typeof b === "string" ? a === b : b.test(a);
  return typeof b === "string" ? a.test(b) : true;
}

/** Whether one string fits both sequences. `reached[j]`: a's first i and b's first j can agree. */
function sequencesMeet<T>(a: Sequence<T>, b: Sequence<T>, meet: (a: T, b: T) => boolean): boolean {
  let reached = new Uint8Array(b.length + 2);
  reached[0] = 1;
  for (let i = 0; ; i++) {
    const next = new Uint8Array(b.length + 2);
    for (let j = 0; j <= b.length; j++) {
      if (!reached[j]) continue;
      const left = a[i];
      const right = b[j];
      if (left === ANY_RUN || right === ANY_RUN) {
        next[j] = 1;
        reached[j + 1] = 1;
      } else if (left !== undefined && right !== undefined && meet(left, right)) {
        next[j + 1] = 1;
      }
    }
    if (i === a.length) return reached[b.length] === 1;
    reached = next;
  }
}
