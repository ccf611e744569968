/** The first words of the verbs in `commands.ts`, which is too slow to load on every call. */
const FIRST_WORD = /^(?:server|relay|dashboard|doctor|hold|install|uninstall|hook|mcp|completion)$/;

/** Whether `bus` may have to answer `argv` itself. Only parsing it can say for sure. */
export function mayBeOwn(argv: string[]): boolean {
  const [first = "--help"] = argv;
  const mayBeHelp = first.startsWith("-") || argv.join(" ") === "help";
  return (
    FIRST_WORD.test(first) ||
    mayBeHelp ||
    argv.some((word) => /^(?:--help|-h|--follow)$/.test(word))
  );
}
