import type { z } from "zod";
import { parseAs } from "../../base/protocol/parse.ts";

export interface CommandContext {
  /** The path of the `bus` executable. */
  executable: string;
  /** Whether `--json` was given. */
  json: boolean;
  /** Prints a result: `lines`, or `json` under `--json`. */
  print(json: unknown, lines: string[]): Promise<void>;
}

export type CommandRunner = (
  input: Record<string, unknown>,
  context: CommandContext,
) => Promise<void>;

/** Ties a command to its verb, whose schema parses the input. */
export function command<Input>(
  verb: { input: z.ZodType<Input> },
  run: (input: Input, context: CommandContext) => Promise<void>,
): CommandRunner {
  return (input, context) => run(parseAs(verb.input, input, "the input"), context);
}

/** Aborts at Ctrl-C or SIGTERM. A second one ends the process at once. */
export function untilInterrupted(): AbortController {
  const controller = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.once(signal, () => controller.abort());
  }
  return controller;
}
