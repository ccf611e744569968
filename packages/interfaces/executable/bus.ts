import { BusError } from "../../base/core/index.ts";
import { newOwnKey, type PrintedAnswer } from "../../base/protocol/index.ts";
import { buildStamp, busHome } from "../../base/system/index.ts";
import { mayBeOwn } from "../cli/index.ts";
import { processOrigin, repeatLost, SocketTransport } from "../client/index.ts";
import { runHook } from "../hooks/index.ts";
import { readPipes, withStdin } from "./pipes.ts";
import { say, show, showAndExit, showError, terminalWidth } from "./show.ts";

// The `bus` executable. It is built to one small CommonJS file that loads no library, because
// most calls only pass argv to the local server and print its answer.

/** Built beside this file. */
const MAIN = "./main.cjs";
const COMMANDS = "./commands.js";

/** Codex matches a command's first words, so it asks its user about `--force` only if that is there. */
function requireForceFirst(typed: string[]): void {
  const [verb] = /^(?:release|thread name)(?= )/.exec(typed.join(" ")) ?? [];
  if (!verb || typed[verb.split(" ").length] === "--force") return;
  if (!typed.some((word) => /^--force\b/.test(word))) return;
  throw new BusError("invalid", `in Codex, --force must come first: bus ${verb} --force ...`);
}

async function run(typed: string[]): Promise<void> {
  const [, target, flag] =
    /^hook (claude|codex|git)(?: (--wake|--drafted))?$/.exec(typed.join(" ")) ?? [];
  if (target === "claude" || target === "codex" || target === "git") {
    const context = { executable: __filename, show };
    return runHook(target, flag === "--wake", context, flag === "--drafted");
  }
  if (typed[0] === "--version") return say(`${buildStamp.version}\n`);
  if (process.env.CODEX_THREAD_ID) requireForceFirst(typed);
  const argv = (await withStdin(typed)) ?? typed;
  if (mayBeOwn(argv) || process.env.BUS_URL || "BUS_INVITE" in process.env) {
    const { runHere }: typeof import("./main.ts") = require(MAIN);
    if (await runHere(argv, __filename)) return;
  }
  return forward(argv);
}

/** Has the local server run a command line, prints its answer, and ends the process. */
async function forward(argv: string[]): Promise<never> {
  const transport = new SocketTransport(busHome(), __filename);
  const line = { argv, piped: await readPipes(argv), key: newOwnKey(), width: terminalWidth() };
  const send = (): Promise<PrintedAnswer | undefined> => transport.run(processOrigin(), line);
  const mayHaveOtherKey = argv.some((word) => /idempotency[-_]key/.test(word));
  const lost = { key: line.key, mayHaveOtherKey };
  try {
    const answer = (await send()) ?? (await repeatLost(send, lost));
    if (argv[0] === "connect" && answer.printed.exitCode === 0) {
      // Only this process has the variables that say where the agents keep their settings.
      const { noteUnhooked }: typeof import("./commands.ts") = await import(COMMANDS);
      answer.printed.stderr += await noteUnhooked(__filename);
    }
    return await showAndExit(answer);
  } finally {
    transport.close();
  }
}

const argv = process.argv.slice(2);
run(argv).catch((error: unknown) => showError(error, argv));
