// The `bus` executable loads this, so it imports no library. Only the start of a line is
// coloured, and users' text never starts one, so it cannot pass for the bus's own words.

type Style = "green" | "yellow" | "red" | "bold" | "dim";

/** The first group is what gets the style. It ends the match. */
const STYLES: [RegExp, Style][] = [
  [/^(held|released|sent|queued|relayed|joined|connected)(?= )/, "green"],
  [/^ *(waiting)(?= )/, "yellow"],
  [/^(busy|contended)(?= )/, "red"],
  [/^\S+(?: = \S+)? {2}\S+ {2}(held)(?= until )/, "green"],
  [/^\S+(?: = \S+)? {2}\S+ {2}(EXPIRED)(?= )/, "red"],
  [/^\S+(?: = \S+)? {2}\S+ {2}(released)(?= by )/, "dim"],
  [/^(\[bus [#x]\d+ [^\]]*\]|[#x]\d+(?= )|usage:)/, "bold"],
  [/^(bus:)/, "yellow"],
];

/** `text` for `stream`: coloured on a terminal, unless NO_COLOR or TERM says not to. */
export function coloured(text: string, stream: NodeJS.WriteStream): string {
  if (!stream.isTTY || !stream.hasColors()) return text;
  const { styleText } = process.getBuiltinModule("node:util");
  return text.replace(/^.+$/gm, (line) => {
    const [pattern, style] = STYLES.find(([known]) => known.test(line)) ?? [];
    if (!pattern || !style) return line;
    return line.replace(
      pattern,
      (match, word: string) => match.slice(0, -word.length) + styleText(style, word),
    );
  });
}
