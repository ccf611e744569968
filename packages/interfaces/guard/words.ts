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

/** A word whose values are worked out once, and only if an act depends on them. */
export function lazyWord(text: string, literal: boolean, work: () => string[]): Word {
  let values: string[] | undefined;
  return { text, literal, expand: (): string[] => (values ??= work()) };
}

/** A value that the shell probably has, which is enough to name a file by, but not a PR. */
export function likely(value: string): Word {
  return { text: value, literal: false, expand: (): string[] => [value] };
}

export function programOf(word: Word | undefined): string {
  return word?.text.slice(word.text.lastIndexOf("/") + 1) ?? "";
}
