// Every shell command is matched against these patterns, which err only toward yes. One that matches
// none passes without the shell parser or the local server.

/** A command that may need a claim matches all the patterns of one row. Each only lists words. */
const CLAIM_HINTS = [
  [/\bpr\b|\bstack\b|\bpulls\b|graphql/, /merge|enqueue/i],
  [/[/]merge\b/],
  [/\bbb\b|\bbb_/i, /delete|forget|cancel|--status/],
];
/** Stricter, since `git stash push` and a commit message with "push" in it are common. */
const PUSH_HINT = /\bgit\s+(?:-[^\n;&|]{0,500}\s)?push\b/;
/** The programs that change files, but for `install`, which is also a verb of package managers. */
const WRITERS =
  "apply_patch|applypatch|awk|cp|curl|dd|find|gawk|git|gsed|ln|mv|patch|perl|rm|rsync|sed|shred|sort|sponge|tee|touch|truncate|unlink|wget|yq";
const WRITE_HINT = new RegExp(`>(?!&\\d| ?/dev/null)|\\b(?:install|${WRITERS})\\b`);

/** The same hints for `grep -E`. It reads the hook's raw JSON, where escapes hide word boundaries. */
export const GREP_HINTS = {
  claims: CLAIM_HINTS.map((row) => row.map(({ source }) => `(${source})`).join(".*"))
    .concat("git.*push")
    .join("|")
    .replaceAll("\\b", ""),
  writes: `>|patch|xargs|install -[cdmt]|(${WRITERS}) `,
};

/** The patterns of a shell's `case` that find each word of a hint, also inside another word. */
function globsOf({ source, ignoreCase }: RegExp): string[] {
  const anyCase = (letter: string): string => `[${letter}${letter.toUpperCase()}]`;
  const words = source.replaceAll("\\b", "").split("|");
  return words.map((word) => `*${ignoreCase ? word.replace(/[a-z]/g, anyCase) : word}*`);
}

/** The same hints for the gate, which matches the command without its quotes. */
export const GLOB_HINTS = {
  claims: [...CLAIM_HINTS, [/git/, /push/]].map((row) => row.map(globsOf)),
  writes: globsOf(new RegExp(`\\>|install|${WRITERS}`)),
};

const unquoted = (command: string): string => command.replace(/\\\n|["'\\]/g, "");

export function mayNeedClaim(command: string): boolean {
  const plain = unquoted(command);
  return PUSH_HINT.test(plain) || CLAIM_HINTS.some((row) => row.every((hint) => hint.test(plain)));
}

export function mayChangeFiles(command: string): boolean {
  return WRITE_HINT.test(unquoted(command));
}
