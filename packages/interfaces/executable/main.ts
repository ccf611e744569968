import { asJson, parseArgv, VERBS } from "../cli/index.ts";
import type { RunningJob } from "./job.ts";
import { say, showError } from "./show.ts";

// What `bus` does when it must read the command line itself. Help, completion, `hold` and calls to
// `$BUS_URL` load no library here either.

/** Built beside this file, as ES modules. */
const COMMANDS = "./commands.js";
const NEEDS_NO_SERVER = /^(?:relay\.|completion$)/;

/** Returns false, having done nothing, if `argv` is for this machine's local server. */
export async function runHere(argv: string[], executable: string): Promise<boolean> {
  let job: RunningJob | undefined;
  try {
    const call = parseArgv(argv, "bus");
    if ("BUS_INVITE" in process.env && "name" in call && !NEEDS_NO_SERVER.test(call.name)) {
      const { startJob }: typeof import("./commands.ts") = await import(COMMANDS);
      job = await startJob(call.name, executable);
    }
    if ("help" in call) await say(call.help);
    else if (call.name === "hold")
      await (await import("./hold-command.ts")).runHold(call.input, executable, job?.server);
    else if (call.name === "completion") await printCompletion(String(call.input.shell), call.json);
    else if (
      VERBS.get(call.name)?.needsExecutable ||
      (call.name === "events" && call.input.follow)
    ) {
      const { runCommand }: typeof import("./commands.ts") = await import(COMMANDS);
      await runCommand(call, argv, executable);
    } else if (process.env.BUS_URL) await (await import("./remote.ts")).runRemotely(argv);
    else return false;
  } catch (error) {
    await showError(error, argv);
  } finally {
    await job?.end();
  }
  return true;
}

async function printCompletion(shell: string, json: boolean): Promise<void> {
  const script = (await import("../cli/completion.ts")).completionFor(shell);
  await say(json ? asJson({ shell, script }) : `${script}\n`);
}
