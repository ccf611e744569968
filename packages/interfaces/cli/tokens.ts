import { type ParseArgsConfig, parseArgs } from "node:util";
import { pastLimit } from "../../base/core/limits.ts";

type Token = NonNullable<ReturnType<typeof parseArgs<ParseArgsConfig>>["tokens"]>[number];

// Node's parser takes quadratic time in the words, and in the letters of a word such as `-abc`.
const MOST_WORDS = 10_000;
const MOST_LETTERS = 256;

/** The flags and positionals among `args`, whether `options` knows them or not. */
export function tokensOf(args: string[], options: ParseArgsConfig["options"]): Token[] {
  if (args.length > MOST_WORDS) throw pastLimit("the command", MOST_WORDS, "words");
  const clipped = args.map((word) => (/^-[^-]/.test(word) ? word.slice(0, MOST_LETTERS) : word));
  const { tokens } = parseArgs({ args: clipped, options, strict: false, tokens: true });
  return tokens.map((token) => {
    if (token.kind === "positional") return { ...token, value: args[token.index] ?? "" };
    const takesNextWord = token.kind === "option" && token.inlineValue === false;
    return takesNextWord ? { ...token, value: args[token.index + 1] ?? "" } : token;
  });
}
