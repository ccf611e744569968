/** The first words of `cli/commands.ts`, which is too slow to load on every call. */
export const OWN_VERBS = [
  "server",
  "relay",
  "dashboard",
  "doctor",
  "hold",
  "install",
  "uninstall",
  "hook",
  "mcp",
  "completion",
];

/** Whether this process answers `argv` itself. Help should not start a server. */
export function isOwn(argv: string[]): boolean {
  const [first = "--help"] = argv;
  return (
    first.startsWith("-") ||
    OWN_VERBS.includes(first) ||
    (first === "events" && argv.includes("--follow")) ||
    argv.includes("--help") ||
    argv.join(" ") === "help"
  );
}
