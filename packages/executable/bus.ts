import { printError } from "../cli/output.ts";
import { runHook } from "../hooks/hook.ts";
import type { LoadGuard } from "../hooks/pre-tool.ts";
import { readRequest } from "../system/read-request.ts";
import { forward } from "./forward.ts";
import { isOwn } from "./own-verbs.ts";
import { show } from "./show.ts";

// The `bus` executable. It is built to one small CommonJS file that loads no library, because
// most calls only pass argv to the local server and print its answer.

/** The rest of the program, built beside this file. */
const MAIN = "./main.js";
const loadMain = (): Promise<typeof import("./main.ts")> => import(MAIN);
const loadGuard: LoadGuard = async () => (await loadMain()).loadGuard();

/** `bus call` without its JSON takes that from stdin. */
async function withStdin([verb = "", ...rest]: string[]): Promise<string[] | undefined> {
  const piped = verb === "call" && rest.every((word) => word === "-" || word === "--json");
  return piped && !process.stdin.isTTY ? [verb, "--", await readRequest(process.stdin)] : undefined;
}

async function run(typed: string[]): Promise<void> {
  const [, program, wake] = /^hook (claude|codex)( --wake)?$/.exec(typed.join(" ")) ?? [];
  if (program === "claude" || program === "codex") {
    return runHook(program, wake !== undefined, { executable: __filename, loadGuard, show });
  }
  const argv = (await withStdin(typed)) ?? typed;
  if (!isOwn(argv) && !process.env.BUS_URL) return forward(argv, __filename);
  return (await loadMain()).main(argv, __filename);
}

const argv = process.argv.slice(2);
run(argv).catch((error: unknown) => show(printError(error, argv)));
