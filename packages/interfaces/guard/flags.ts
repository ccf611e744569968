import { tokensOf } from "../cli/tokens.ts";
import { UNKNOWN, type Word } from "./words.ts";

/** The flags that take a value, by long name, with their short letters. */
export type Valued = Record<string, string | null>;

export interface Arguments {
  positionals: Word[];
  /** How many of them come before `--`, where there is one. */
  beforeDashes?: number;
  /** By long name where `valued` gives one. A flag without a value has the empty word. */
  flags: Map<string, Word>;
  /** Whether any of these flags is there. */
  has(...names: string[]): boolean;
}

/** Reads flags in any order and form. */
export function readArguments(words: Word[], valued: Valued): Arguments {
  const options = Object.fromEntries(
    Object.entries(valued).map(([name, short]) => [
      name,
      { type: "string" as const, ...(short !== null && { short }) },
    ]),
  );
  const args = words.map(({ text }) => text);
  const flags = new Map<string, Word>();
  const has = (...names: string[]): boolean => names.some((name) => flags.has(name));
  const read: Arguments = { positionals: [], flags, has };
  for (const token of tokensOf(args, options)) {
    const word = words[token.index] ?? UNKNOWN;
    if (token.kind === "option-terminator") read.beforeDashes = read.positionals.length;
    else if (token.kind === "positional") read.positionals.push(word);
    else if (token.inlineValue === false) flags.set(token.name, words[token.index + 1] ?? UNKNOWN);
    // `-R=o/r` is `-R o/r` to gh.
    else
      flags.set(token.name, { text: token.value?.replace(/^=/, "") ?? "", literal: word.literal });
  }
  return read;
}
