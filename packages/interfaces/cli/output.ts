import { asBusError, EXIT_CODES, oneLine, printableJson } from "../../base/core/index.ts";
import {
  type Answer,
  type Failure,
  failureAnswer,
  type Printed,
} from "../../base/protocol/index.ts";

export function asText(lines: string[]): string {
  return lines.map((line) => `${oneLine(line)}\n`).join("");
}

export function asNotes(notes: string[]): string {
  return asText(notes.map((note) => `bus: ${note}`));
}

export function asJson(value: unknown): string {
  return `${printableJson(value)}\n`;
}

export function printFailure(error: Failure, json: boolean): Printed {
  // A script that parses `lease` must find nothing to mistake for an answer.
  const stdout = json && error.code !== "blind" ? asJson({ error }) : "";
  return { exitCode: EXIT_CODES[error.code], stdout, stderr: asNotes([error.message]) };
}

/** The answer to `bus call`. */
export function printWhole(answer: Answer): Printed {
  return { exitCode: answer.exit_code, stdout: asJson(answer), stderr: "" };
}

/** For what was thrown before any operation ran. `argv` says whether JSON was wanted. */
export function printError(error: unknown, argv: string[]): Printed {
  if (argv[0] === "call") return printWhole(failureAnswer(error));
  const { code, message } = asBusError(error);
  const printed = printFailure({ code, message }, argv.includes("--json"));
  const usage =
    error instanceof Error && "usage" in error && error.usage ? `usage: ${error.usage}\n` : "";
  return { ...printed, stderr: printed.stderr + usage };
}
