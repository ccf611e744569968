import { BusError } from "../../base/core/errors.ts";
import { buildStamp } from "../../base/system/build-stamp.ts";
import { readRequest } from "../../base/system/read-request.ts";
import { mayBeOwn } from "../cli/own-verbs.ts";
import { runHook } from "../hooks/hook.ts";
import { forward } from "./forward.ts";
import { say, show, showError } from "./show.ts";

// The `bus` executable. It is built to one small CommonJS file that loads no library, because
// most calls only pass argv to the local server and print its answer.

/** Built beside this file. */
const MAIN = "./main.cjs";

/** `bus call` without its JSON takes that from stdin. */
async function withStdin([verb = "", ...rest]: string[]): Promise<string[] | undefined> {
  const piped = verb === "call" && rest.every((word) => word === "-" || word === "--json");
  return piped && !process.stdin.isTTY ? [verb, "--", await readRequest(process.stdin)] : undefined;
}

/** Codex approves a command by its first words, so only there can our rules make it ask its user. */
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
  if (mayBeOwn(argv) || process.env.BUS_URL) {
    const { runHere }: typeof import("./main.ts") = require(MAIN);
    if (await runHere(argv, __filename)) return;
  }
  return forward(argv, __filename);
}

const argv = process.argv.slice(2);
run(argv).catch((error: unknown) => showError(error, argv));
