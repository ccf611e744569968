/**
 * A quick look, made at every shell command, that errs only toward yes. The rest pass without the
 * parser or the local server.
 */
export function mayBeGuarded(command: string): boolean {
  const plain = command.replace(/\\\n|["'\\]/g, "");
  return (
    (/\bpr\b|\bpulls\/|\/merge\b|graphql/.test(plain) && /merge|enqueuePullRequest/i.test(plain)) ||
    (/\bbb\b|\bbb_/i.test(plain) && /delete|forget|cancel|--status/.test(plain))
  );
}
