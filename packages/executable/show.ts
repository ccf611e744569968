import { coloured } from "../cli/colour.ts";
import { messageOf, systemCodeOf } from "../core/errors.ts";
import type { Printed } from "../protocol/socket.ts";

function write(stream: NodeJS.WriteStream, text: string): Promise<Error | null | undefined> {
  return new Promise((resolve) => {
    stream.once("error", resolve);
    stream.write(coloured(text, stream), (error) => {
      if (!error) stream.off("error", resolve);
      resolve(error);
    });
  });
}

/** Prints an answer and sets the exit code. Returns whether stdout took all of it. */
export async function show({ exitCode, stdout, stderr }: Printed): Promise<boolean> {
  process.exitCode = exitCode;
  const failure = stdout === "" ? undefined : await write(process.stdout, stdout);
  if (stderr !== "") await write(process.stderr, stderr);
  // A reader such as `head` that has had enough is no fault.
  if (failure && systemCodeOf(failure) !== "EPIPE") {
    process.exitCode = 1;
    await write(process.stderr, `bus: cannot write the answer: ${messageOf(failure)}\n`);
  }
  return !failure;
}
