/** Ends a word for the index, and is never shown. */
export const WORD_BREAK = "\u0003";

/** Scripts that put no spaces between words, and Korean, whose particles join the word before. */
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー]/gu;
/** Full-width Latin and half-width kana. */
const OTHER_WIDTH = /[０-９Ａ-Ｚａ-ｚｦ-ﾟ]+/g;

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
