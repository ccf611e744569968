import { tokensOf } from "../cli/index.ts";

/** A word of a command, without its quotes. */
export interface Word {
  /** Expansions stand as they were written. */
  text: string;
  /** Whether the shell passes on just this. */
  literal: boolean;
  /** Works out what it is likely to expand to, which may read the disk. */
  expand?: (() => string[]) | undefined;
}

/** Stands for what is known only when the command runs. */
export const UNKNOWN: Word = { text: "…", literal: false };

/** What words expand to. A part that cannot be worked out reads as `UNKNOWN` does. */
export function valuesOf(...words: (Word | Word[] | undefined)[]): string[] {
  return words
    .flatMap((word) => word ?? [])
    .flatMap(({ text, literal, expand }) => expand?.() ?? (literal ? text : UNKNOWN.text));
}

export function isKnown(value: string): boolean {
  return !value.includes(UNKNOWN.text);
}

/** A word whose values are worked out once, and only if a finding depends on them. */
export function lazyWord(text: string, literal: boolean, work: () => string[]): Word {
  let values: string[] | undefined;
  return { text, literal, expand: (): string[] => (values ??= work()) };
}

export const literalWord = (text: string): Word => ({ text, literal: true });

/** A value that the shell probably has, which is enough to name a file by, but not a PR. */
export function likely(value: string): Word {
  return { text: value, literal: false, expand: (): string[] => [value] };
}

/** A word whose text is unknown, and whose values are the names that `source` lists. */
export const unknownFrom = (source?: Word): Word => ({ ...UNKNOWN, expand: source?.expand });

export function programOf(word: Word | undefined): string {
  return word?.text.slice(word.text.lastIndexOf("/") + 1) ?? "";
}

export const joined = (words: Word[]): string => words.map(({ text }) => text).join(" ");

/** Looks a command up in a table. One may be named like a member of every object. */
export function entryOf<Entry>(table: Record<string, Entry>, name: string): Entry | undefined {
  return Object.hasOwn(table, name) ? table[name] : undefined;
}

export interface Arguments {
  operands: Word[];
  /** How many of them come before `--`, where there is one. */
  beforeDashes?: number;
  /** By long name where `valued` gives one. A flag without a value has the empty word. */
  flags: Map<string, Word>;
  /** Whether any of these flags is there. */
  has(...names: string[]): boolean;
}

/** Reads flags in any order and form. `valued` lists those that take a value: "o/output input". */
export function readArguments(words: Word[], valued: string): Arguments {
  const options = [...valued.matchAll(/(?:(\w)\/)?(\S+)/g)].map(
    ([, short, name]) => [name, { type: "string", ...(short && { short }) }] as const,
  );
  const args = words.map(({ text }) => text);
  const flags = new Map<string, Word>();
  const read: Arguments = {
    operands: [],
    flags,
    has: (...names) => names.some((n) => flags.has(n)),
  };
  for (const token of tokensOf(args, Object.fromEntries(options))) {
    const word = words[token.index] ?? UNKNOWN;
    if (token.kind === "option-terminator") read.beforeDashes = read.operands.length;
    else if (token.kind === "positional") read.operands.push(word);
    else if (token.inlineValue === false) flags.set(token.name, words[token.index + 1] ?? UNKNOWN);
    // `-R=o/r` is `-R o/r` to gh.
    else
      flags.set(token.name, { text: token.value?.replace(/^=/, "") ?? "", literal: word.literal });
  }
  return read;
}
