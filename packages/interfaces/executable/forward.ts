import { newOwnKey } from "../../base/protocol/own-key.ts";
import type { PrintedAnswer } from "../../base/protocol/socket.ts";
import { busHome } from "../../base/system/paths.ts";
import { processOrigin } from "../client/origin.ts";
import { SocketTransport } from "../client/socket-transport.ts";
import { repeatLost } from "../client/transport.ts";
import { readPipes } from "./pipes.ts";
import { showAndExit } from "./show.ts";

/** Has the local server run a command line, prints its answer, and ends the process. */
export async function forward(argv: string[], executable: string): Promise<never> {
  const transport = new SocketTransport(busHome(), executable);
  const line = { argv, piped: await readPipes(argv), key: newOwnKey() };
  const send = (): Promise<PrintedAnswer | undefined> => transport.run(processOrigin(), line);
  // A key that the user gave replaces ours at the server, so a failure must not name ours.
  const hasUsersKey = argv.some((word) => /idempotency[-_]key/.test(word));
  const lost = hasUsersKey ? { isSafe: true } : { key: line.key };
  try {
    return await showAndExit((await send()) ?? (await repeatLost(send, lost)));
  } finally {
    transport.close();
  }
}
