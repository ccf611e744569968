import { tokensOf } from "../cli/tokens.ts";
import type { Word } from "./words.ts";

export interface Arguments {
  positionals: Word[];
  /** By long name where `valued` gives one. A flag without a value has the empty word. */
  flags: Map<string, Word>;
}

/** Reads flags in any order and form. `valued`: those that take a value, with their short letters. */
export function readArguments(words: Word[], valued: Record<string, string | null>): Arguments {
  const options = Object.fromEntries(
    Object.entries(valued).map(([name, short]) => [
      name,
      { type: "string" as const, ...(short !== null && { short }) },
    ]),
  );
  const args = words.map(({ text }) => text);
  const read: Arguments = { positionals: [], flags: new Map() };
  for (const token of tokensOf(args, options)) {
    if (token.kind === "option-terminator") continue;
    const isNextWord = token.kind === "option" && token.inlineValue === false;
    const literal = words[token.index + Number(isNextWord)]?.literal ?? false;
    if (token.kind === "positional") read.positionals.push({ text: token.value, literal });
    // `-R=o/r` is `-R o/r` to gh.
    else read.flags.set(token.name, { text: token.value?.replace(/^=/, "") ?? "", literal });
  }
  return read;
}
