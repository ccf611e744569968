import { parseArgv } from "../cli/argv.ts";
import { asJson } from "../cli/output.ts";
import { forward } from "./forward.ts";
import { isOwnVerb } from "./own-verbs.ts";
import { say, showError } from "./show.ts";

// What `bus` does when it must read the command line itself. Help, completion, `hold` and calls to
// `$BUS_URL` load no library here either.

/** Built beside this file, as ES modules. */
const COMMANDS = "./commands.js";

export function main(argv: string[], executable: string): Promise<void> {
  return run(argv, executable).catch((error: unknown) => showError(error, argv));
}

async function run(argv: string[], executable: string): Promise<void> {
  const invocation = parseArgv(argv, "bus");
  if ("help" in invocation) return say(invocation.help);
  if (invocation.name === "hold") {
    return (await import("./hold-command.ts")).runHold(invocation.input, executable);
  }
  if (invocation.name === "completion") {
    const { shell } = invocation.input;
    const script = (await import("../cli/completion.ts")).completionFor(String(shell));
    return say(invocation.json ? asJson({ shell, script }) : `${script}\n`);
  }
  if (isOwnVerb(argv)) {
    const { runCommand }: typeof import("./commands.ts") = await import(COMMANDS);
    return runCommand(invocation, argv, executable);
  }
  if (process.env.BUS_URL) return (await import("./remote.ts")).runRemotely(argv);
  return forward(argv, executable);
}
