import { connect } from "node:net";
import { createInterface } from "node:readline";
import { homeSocket } from "../../packages/base/system/paths.ts";

/** Sends one line to a home's socket, and returns the one that comes back. */
export async function exchangeLine(home: string, line: string) {
  const socket = connect(homeSocket(home));
  socket.write(`${line}\n`);
  try {
    for await (const reply of createInterface({ input: socket })) return JSON.parse(reply);
  } finally {
    socket.destroy();
  }
}
