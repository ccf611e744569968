import { connect, createServer, type Server } from "node:net";
import { text } from "node:stream/consumers";
import { BusError, messageOf, systemCodeOf } from "../../packages/base/core/index.ts";
import { listenPrivately, socketPath } from "../../packages/base/system/index.ts";
import { type AdminOp, type AdminRequest, type AdminResult, readResult } from "./requests.ts";

// Both ends of the socket in a relay's data directory. A connection carries one request and then
// one reply, and each ends when its writer closes its side.

const SOCKET_NAME = "admin.sock";
const TIMEOUT_MS = 10_000;

export async function serveAdmin(
  dataDir: string,
  answer: (request: string) => Promise<string>,
): Promise<Server> {
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    socket.on("error", () => socket.destroy());
    text(socket.iterator({ destroyOnReturn: false }))
      .then(async (request) => socket.end(await answer(request)))
      .catch(() => socket.destroy());
  });
  await listenPrivately(server, socketPath(dataDir, SOCKET_NAME));
  return server;
}

/** The answer, or undefined when no relay runs on `dataDir`. */
export async function askRelay<Op extends AdminOp>(
  dataDir: string,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op> | undefined> {
  const socket = connect(socketPath(dataDir, SOCKET_NAME)).end(JSON.stringify(request));
  socket.setTimeout(TIMEOUT_MS, () => socket.destroy(new Error("timeout")));
  const reply = await text(socket).catch((error: unknown) => {
    const code = systemCodeOf(error);
    if (code === "ENOENT" || code === "ECONNREFUSED") return undefined;
    throw new BusError("unavailable", `the relay does not answer (${messageOf(error)})`);
  });
  return reply === undefined ? undefined : readResult(request.op, reply);
}
