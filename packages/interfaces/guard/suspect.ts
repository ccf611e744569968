// Quick looks, made at every shell command, that err only toward yes. The rest pass without the
// parser or the local server.

const unquoted = (command: string): string => command.replace(/\\\n|["'\\]/g, "");

export function mayBeGuarded(command: string): boolean {
  const plain = unquoted(command);
  return (
    (/\b(?:pr|stack)\b|\bpulls\/|\/merge\b|graphql/.test(plain) &&
      /merge|enqueuePullRequest/i.test(plain)) ||
    /\bgit\s+(?:-[^\n;&|]{0,500}\s)?push\b/.test(plain) ||
    (/\bbb\b|\bbb_/i.test(plain) && /delete|forget|cancel|--status/.test(plain))
  );
}

/** The programs that change files, but for `install`, which is also a verb of package managers. */
export const WRITERS =
  "apply_?patch|cp|curl|dd|find|g?awk|git|g?sed|ln|mv|patch|perl|rm|rsync|shred|sort|sponge|tee|touch|truncate|unlink|wget|yq";
const CHANGES_FILES = new RegExp(`>(?!&\\d| ?/dev/null)|\\b(?:install|${WRITERS})\\b`);

/** Of interest only while somebody holds a path. */
export function mayChangeFiles(command: string): boolean {
  return CHANGES_FILES.test(unquoted(command));
}
