import { runHook } from "../hooks/hook.ts";
import { readRequest } from "../system/read-request.ts";
import { buildStamp } from "./build-stamp.ts";
import { forward } from "./forward.ts";
import { isOwn } from "./own-verbs.ts";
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

async function run(typed: string[]): Promise<void> {
  const [, target, wake] = /^hook (claude|codex|git)( --wake)?$/.exec(typed.join(" ")) ?? [];
  if (target === "claude" || target === "codex" || target === "git") {
    return runHook(target, wake !== undefined, { executable: __filename, show });
  }
  if (typed[0] === "--version") return say(`${buildStamp.version}\n`);
  const argv = (await withStdin(typed)) ?? typed;
  if (!isOwn(argv) && !process.env.BUS_URL) return forward(argv, __filename);
  const { main }: typeof import("./main.ts") = require(MAIN);
  return main(argv, __filename);
}

const argv = process.argv.slice(2);
run(argv).catch((error: unknown) => showError(error, argv));
