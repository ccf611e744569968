import type { Word as ParsedWord, WordPart } from "unbash";

/** A word of a command, without its quotes. */
export interface Word {
  /** Expansions stand as they were written. */
  text: string;
  /** Whether the shell passes on just this. */
  literal: boolean;
}

/** Stands for arguments that are known only when the command runs. */
export const UNKNOWN: Word = { text: "…", literal: false };

function isLiteral(part: WordPart): boolean {
  if (part.type === "DoubleQuoted") return part.parts.every(isLiteral);
  return part.type === "Literal" || part.type === "SingleQuoted" || part.type === "AnsiCQuoted";
}

export function toWord({ value, parts = [] }: ParsedWord): Word {
  return { text: value, literal: parts.every(isLiteral) };
}

export function programOf(word: Word | undefined): string {
  return word?.text.slice(word.text.lastIndexOf("/") + 1) ?? "";
}
