/** The first words of `cli/commands.ts`, which is too slow to load on every call. */
const OWN_VERBS = [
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

export function isOwnVerb(argv: string[]): boolean {
  if (argv[0] === "server" && argv[1] === "prune") return false;
  return OWN_VERBS.includes(argv[0] ?? "") || (argv[0] === "events" && argv.includes("--follow"));
}

/** Whether this process answers `argv` itself. Help should not start a server. */
export function isOwn(argv: string[]): boolean {
  const [first = "--help"] = argv;
  const mayBeHelp = argv.includes("--help") || argv.includes("-h") || argv.join(" ") === "help";
  return isOwnVerb(argv) || first.startsWith("-") || mayBeHelp;
}
