// How a task's text goes into the search index, and how a match is ranked and shown.

/** What the index puts around each hit. No indexed text has these. */
export const HIT_START = "\u0001";
export const HIT_END = "\u0002";
/** Ends a word for the index, and is never shown. */
const WORD_BREAK = "\u0003";

/** Scripts that put no spaces between words, and Korean, whose particles join the word before. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]/gu;
/** Full-width Latin and half-width kana. */
const OTHER_WIDTH = /[０-９Ａ-Ｚａ-ｚｦ-ﾟ]+/g;

const SNIPPET_BEFORE_CHARS = 40;
const SNIPPET_CHARS = 160;

/** A task's text, with its hits marked. */
export interface Hits {
  title: string;
  body: string;
}

/**
 * A text or a query as the index reads it. Each character of an unspaced script is a word, so a
 * run of them is found as a phrase, at any length and with no dictionary.
 */
export function intoWords(text: string): string {
  return text
    .normalize()
    .replace(OTHER_WIDTH, (run) => run.normalize("NFKC"))
    .replace(UNSPACED, `${WORD_BREAK}$&${WORD_BREAK}`);
}

export function toIndex(text: string): string {
  return intoWords(text.replaceAll(HIT_START, " ").replaceAll(HIT_END, " "));
}

export function fromIndex({ title, body }: Hits): Hits {
  return { title: title.replaceAll(WORD_BREAK, ""), body: body.replaceAll(WORD_BREAK, "") };
}

/**
 * BM25 without its weights for rare terms. Those need a count of every task that has each term, so
 * `kind:bug crash` would cost as much as there are bugs. This reads the matches alone.
 */
export function scoreOf({ title, body }: Hits): number {
  return 4 * saturated(title, 50) + saturated(body, 500);
}

function saturated(text: string, typicalChars: number): number {
  const hits = text.split(HIT_START).length - 1;
  return hits / (hits + 0.3 + (0.9 * text.length) / typicalChars);
}

/** The whole words around the first hit in the body, or else the title. */
export function snippetOf({ title, body }: Hits): string {
  const at = body.indexOf(HIT_START);
  const from = Math.max(0, at - SNIPPET_BEFORE_CHARS);
  let text = at < 0 ? title : body.slice(from, from + SNIPPET_CHARS);
  if (from > 0) text = text.replace(/^(?:\P{C}*?\s)?/u, "…");
  if (at >= 0 && from + SNIPPET_CHARS < body.length) text = text.replace(/(?:\s\S{0,30})?$/, "…");
  return text
    .replace(/\s+/g, " ")
    .replaceAll(HIT_START, "«")
    .replaceAll(HIT_END, "»")
    .toWellFormed();
}
