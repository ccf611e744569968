import { fstatSync, writeSync } from "node:fs";
import { attempt, messageOf, systemCodeOf } from "../../base/core/index.ts";
import type { Printed, PrintedAnswer } from "../../base/protocol/index.ts";
import { asNotes, coloured, printError } from "../cli/index.ts";

const DESCRIPTORS = { stdout: 1, stderr: 2 };
const WIDEST_TERMINAL = 1_000;
type Output = keyof typeof DESCRIPTORS;

function stream(output: Output, data: string | Buffer): Promise<unknown> {
  const target = process[output];
  return new Promise((resolve) => {
    target.once("error", resolve);
    target.write(data, (error) => {
      if (!error) target.off("error", resolve);
      resolve(error);
    });
  });
}

/**
 * Resolves with the failure, if any. `process.stdout` ignores a short write to a file, as on a full
 * disk, so it is left to terminals and to pipes that are full.
 */
async function write(output: Output, text: string): Promise<unknown> {
  const descriptor = DESCRIPTORS[output];
  let rest = Buffer.from(text);
  try {
    if (fstatSync(descriptor).isCharacterDevice()) {
      return stream(output, coloured(text, process[output]));
    }
    while (rest.length > 0) rest = rest.subarray(writeSync(descriptor, rest));
    return undefined;
  } catch (error) {
    return systemCodeOf(error) === "EAGAIN" ? stream(output, rest) : error;
  }
}

/** `$COLUMNS` goes first, as `watch` sets it for a command that writes to a pipe. */
export function terminalWidth(): number | undefined {
  const given = Number(process.env.COLUMNS);
  if (Number.isInteger(given) && given > 0) return Math.min(given, WIDEST_TERMINAL);
  const isDevice = attempt(() => fstatSync(DESCRIPTORS.stdout).isCharacterDevice());
  return (isDevice && process.stdout.columns) || undefined;
}

/** Prints an answer and sets the exit code. Returns whether stdout took all of it. */
export async function show({ exitCode, stdout, stderr }: Printed): Promise<boolean> {
  process.exitCode = exitCode;
  const failure = stdout === "" ? undefined : await write("stdout", stdout);
  if (stderr !== "") await write("stderr", stderr);
  // A reader such as `head` that has had enough is no fault.
  if (failure && systemCodeOf(failure) !== "EPIPE") {
    process.exitCode = 1;
    await write("stderr", `bus: cannot write the answer: ${messageOf(failure)}\n`);
  }
  return !failure;
}

/** Messages count as handed over only once they are written out. */
export async function showAndExit({ printed, handover }: PrintedAnswer): Promise<never> {
  const isShown = await show(printed);
  await handover?.written(isShown ? undefined : 0);
  process.exit();
}

export async function say(stdout: string): Promise<void> {
  await show({ exitCode: 0, stdout, stderr: "" });
}

/** Explains, and leaves the exit code alone. Nobody need be reading. */
export async function warn(note: string): Promise<void> {
  await write("stderr", asNotes([note]));
}

/** Each bundle prints its own failures, since it has a `BusError` class of its own. */
export async function showError(error: unknown, argv: string[]): Promise<void> {
  await show(printError(error, argv));
}
