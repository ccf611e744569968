import { createWriteStream, type WriteStream } from "node:fs";
import { busHome } from "../../base/system/index.ts";
import { asNotes } from "../cli/index.ts";
import { Client, connect, processOrigin, SocketTransport } from "../client/index.ts";
import { type Contact, type HoldInput, hold } from "../hold/index.ts";

let stderr: WriteStream | undefined;

/** Writes on another thread: a full pipe or a paused terminal must not hold up the renewals. */
function warn(note: string): void {
  stderr ??= createWriteStream("", { fd: 2, autoClose: false }).on("error", () => {
    stderr = undefined;
  });
  stderr.write(asNotes([note]));
}

export async function runHold(
  input: Record<string, unknown>,
  executable: string,
  contact?: Contact,
): Promise<void> {
  const client = process.env.BUS_URL
    ? await connect()
    : new Client(new SocketTransport(busHome(), executable), processOrigin());
  try {
    // The flags that it was parsed by come from the same schema as this type.
    process.exitCode = await hold(client, input as HoldInput, warn, contact);
  } finally {
    client.close();
  }
}
