import type { VerbCall } from "../cli/argv.ts";
import { asJson, asText } from "../cli/output.ts";
import type { CommandRunner } from "./command.ts";
import { say, showError } from "./show.ts";

/** The commands of `cli/commands.ts` by their first word. Each group loads only when it is run. */
const GROUPS: Record<string, () => Promise<{ commands: Record<string, CommandRunner> }>> = {
  server: () => import("./server-commands.ts"),
  doctor: () => import("./doctor-command.ts"),
  dashboard: () => import("./dashboard-command.ts"),
  events: () => import("./follow-command.ts"),
  mcp: () => import("./mcp-command.ts"),
  install: () => import("./install-commands.ts"),
  uninstall: () => import("./install-commands.ts"),
  hook: () => import("./install-commands.ts"),
  relay: () => import("./relay-commands.ts"),
};

/** Runs a command that needs libraries. */
export async function runCommand(
  { name, input, json }: VerbCall,
  argv: string[],
  executable: string,
): Promise<void> {
  const print = (result: unknown, lines: string[]): Promise<void> =>
    say(json ? asJson(result) : asText(lines));
  try {
    const run = (await GROUPS[argv[0] ?? ""]?.())?.commands[name];
    if (!run) throw new Error(`${name} has no code`);
    await run(input, { executable, print, json });
  } catch (error) {
    await showError(error, argv);
  }
}
