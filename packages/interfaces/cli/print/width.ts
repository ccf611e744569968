// How many cells of a terminal a text takes. `bus` loads no library, so the rule is here.

/** Unicode's East Asian Wide and Fullwidth blocks. */
const WIDE =
  /[\u1100-\u115f\u2329\u232a\u2630-\u2637\u2e80-\u303e\u3041-\ua4cf\ua960-\ua97f\uac00-\ud7a3\uf900-\ufaff\ufe10-\ufe19\ufe30-\ufe6f\uff01-\uff60\uffe0-\uffe6\u{16fe0}-\u{1b2ff}\u{1f200}-\u{1f265}\u{20000}-\u{3fffd}]/u;
/** Marks, format characters but the soft hyphen, and the later parts of a Hangul syllable. */
const NO_CELL = /(?!\u00ad)[\p{Mn}\p{Me}\p{Cf}\u1160-\u11ff]/u;
const EMOJI = /^(?:\p{Emoji_Presentation}|\p{Emoji}\ufe0f|\p{Emoji}\p{Emoji_Modifier})/u;

let segmenter: Intl.Segmenter | undefined;

function cellsOf(grapheme: string): number {
  if (EMOJI.test(grapheme)) return 2;
  const parts = [...grapheme].filter((part) => !NO_CELL.test(part));
  return parts.length + parts.filter((part) => WIDE.test(part)).length;
}

/** `text` in exactly `width` cells: padded, or cut between characters. It must have no control character. */
export function fitTo(text: string, width: number): string {
  segmenter ??= new Intl.Segmenter();
  let used = 0;
  let cut = "…".padEnd(width);
  for (const { segment, index } of segmenter.segment(text)) {
    if (used < width) cut = text.slice(0, index) + "…".padEnd(width - used);
    used += cellsOf(segment);
    if (used > width) return cut;
  }
  return text + " ".repeat(width - used);
}
