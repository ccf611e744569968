/**
 * A quick look, made at every shell command, that errs only toward yes. The rest pass without the
 * parser or the local server.
 */
export function mayBeGuarded(command: string): boolean {
  const plain = command.replace(/\\\n|["'\\]/g, "");
  return (
    (/\bpr\b|\bpulls\/|graphql/.test(plain) && /merge|enqueuePullRequest/i.test(plain)) ||
    (/\bbb\b|\bBB_/.test(plain) && /delete|forget|cancel|--status/.test(plain))
  );
}
