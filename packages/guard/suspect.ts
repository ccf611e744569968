/**
 * A quick look, made at every shell command, that errs only toward yes. While nobody holds a path,
 * the rest pass without the parser or the local server.
 */
export function mayBeGuarded(command: string): boolean {
  const plain = command.replace(/\\\n|["'\\]/g, "");
  return (
    (/\b(?:pr|stack)\b|\bpulls\/|\/merge\b|graphql/.test(plain) &&
      /merge|enqueuePullRequest/i.test(plain)) ||
    /\bgit\s+(?:-[^\n;&|]{0,500}\s)?push\b/.test(plain) ||
    (/\bbb\b|\bbb_/i.test(plain) && /delete|forget|cancel|--status/.test(plain))
  );
}
