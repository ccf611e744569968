import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { attempt, BusError } from "../../base/core/index.ts";
import type { InputOf } from "../../base/protocol/index.ts";
import { isDescriptor } from "../../base/system/index.ts";
import type { CommandInputs } from "../cli/index.ts";

/** `bus events` is a command only with `--follow`. */
export type Inputs = Omit<CommandInputs, "completion"> & { events: InputOf<"events"> };

/** What the code of a command is given. */
export interface Invocation<Name extends keyof Inputs> {
  input: Inputs[Name];
  /** The path of the `bus` executable. */
  executable: string;
  /** Whether `--json` was given. */
  json: boolean;
  /** Prints a result: `lines`, or `json` under `--json`. */
  print(json: unknown, lines: string[]): Promise<void>;
}

/** Aborts at Ctrl-C or SIGTERM. A second one ends the process at once. */
export function untilInterrupted(): AbortController {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.once(signal, () => controller.abort());
  }
  return controller;
}

/** Where a backup goes. Only a file that `readBackup` accepts is ever replaced. */
export function backupTarget(typed: string, readBackup: (file: string) => unknown): string {
  if (isDescriptor(typed) || typed === "/dev/stdout") {
    throw new BusError("invalid", "a backup goes to a file, and not to a pipe. Name one");
  }
  const file = resolve(typed);
  if (!existsSync(dirname(file))) {
    throw new BusError("invalid", `there is no directory ${dirname(file)}. Create it first`);
  }
  if (!existsSync(file) || attempt(() => readBackup(file)) !== undefined) return file;
  throw new BusError("conflict", `${file} exists, and is no earlier backup. Choose another name`);
}
