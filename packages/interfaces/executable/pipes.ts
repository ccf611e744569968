import { createReadStream, statSync } from "node:fs";
import { attempt, BusError, excerpt, messageOf } from "../../base/core/index.ts";
import type { Piped } from "../../base/protocol/index.ts";
import { isDescriptor, isStdin, readRequest } from "../../base/system/index.ts";

// Input that only this process can read, and so must pass on to the server.

const FILE_FLAG = /^--(?:[a-z]+-)*file(?:=(.*))?$/s;

/** Reads stdin and the pipes that `argv` gives as files, which no other process can. */
export async function readPipes(argv: string[]): Promise<Piped | undefined> {
  const names = argv.flatMap((word, at) => {
    const match = FILE_FLAG.exec(word);
    return match ? (match[1] ?? argv[at + 1] ?? []) : [];
  });
  const piped: Piped = [];
  for (const name of new Set(names)) {
    if (!isDescriptor(name) && !attempt(() => statSync(name).isFIFO())) continue;
    const stream = isStdin(name) ? process.stdin : createReadStream(name);
    const text = await readRequest(stream).catch((error: unknown) => {
      stream.destroy();
      const code = error instanceof BusError ? error.code : "invalid";
      throw new BusError(code, `cannot read ${excerpt(name)}: ${messageOf(error)}`);
    });
    piped.push({ name, text });
  }
  return piped.length > 0 ? piped : undefined;
}

/** `bus call` without its JSON takes that from stdin. */
export async function withStdin([verb = "", ...rest]: string[]): Promise<string[] | undefined> {
  const piped = verb === "call" && rest.every((word) => word === "-" || word === "--json");
  return piped && !process.stdin.isTTY ? [verb, "--", await readRequest(process.stdin)] : undefined;
}
