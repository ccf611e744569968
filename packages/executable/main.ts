import { parseArgv } from "../cli/argv.ts";
import { asJson, asText, printError } from "../cli/output.ts";
import type { LoadGuard } from "../hooks/pre-tool.ts";
import { buildStamp } from "./build-stamp.ts";
import type { Command } from "./command.ts";
import { forward } from "./forward.ts";
import { show } from "./show.ts";

/** The commands of `cli/commands.ts` by their first word. Each group loads only when it is run. */
const GROUPS: Record<string, () => Promise<{ commands: Record<string, Command> }>> = {
  server: () => import("./server-commands.ts"),
  hold: () => import("./hold-command.ts"),
  doctor: () => import("./doctor-commands.ts"),
  dashboard: () => import("./dashboard-command.ts"),
  events: () => import("./follow-command.ts"),
  mcp: () => import("./mcp-command.ts"),
  completion: () => import("./completion-command.ts"),
  install: () => import("./agent-commands.ts"),
  uninstall: () => import("./agent-commands.ts"),
  hook: () => import("./agent-commands.ts"),
  relay: () => import("./relay-commands.ts"),
};

/** It prints its own failures: `bus.ts` is built apart, and would not know them for a `BusError`. */
export const loadGuard: LoadGuard = () => import("../guard/needs.ts");

export async function main(argv: string[], executable: string): Promise<void> {
  await runCommand(argv, executable).catch((error: unknown) => show(printError(error, argv)));
}

async function runCommand(argv: string[], executable: string): Promise<void> {
  const say = async (stdout: string): Promise<void> =>
    void (await show({ exitCode: 0, stdout, stderr: "" }));
  if (argv[0] === "--version") return say(`${buildStamp.version}\n`);
  const invocation = parseArgv(argv, "bus");
  if ("help" in invocation) return say(invocation.help);
  const group = await GROUPS[argv[0] ?? ""]?.();
  const run = group?.commands[invocation.name];
  if (!run && process.env.BUS_URL) return (await import("./remote.ts")).runRemotely(argv);
  if (!run) return forward(argv, executable);
  const print = (json: unknown, lines: string[]): Promise<void> =>
    say(invocation.json ? asJson(json) : asText(lines));
  await run(invocation.input, { executable, print, json: invocation.json });
}
