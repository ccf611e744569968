import { once } from "node:events";
import { connect, createServer, type Server } from "node:net";
import { text as readText } from "node:stream/consumers";
import { BusError, messageOf, systemCodeOf } from "../packages/core/errors.ts";
import { parseJson } from "../packages/protocol/parse.ts";
import { listenPrivately } from "../packages/system/listen.ts";
import { socketPath } from "../packages/system/paths.ts";
import { type AdminRequest, adminFailure, adminReply } from "./admin.ts";
import type { Relay } from "./relay.ts";

const SOCKET_NAME = "admin.sock";

/** Passes an operator's requests, one a connection, to whichever relay is active. */
export async function serveAdmin(dataDir: string, relay: Relay): Promise<Server> {
  const forward = async (request: string): Promise<string> => {
    try {
      if (relay.backend) return await relay.backend.askActive(request);
      throw new Error("NATS cannot be reached");
    } catch (error) {
      return adminFailure(new BusError("unavailable", `no relay is active (${messageOf(error)})`));
    }
  };
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let request = "";
    socket.setEncoding("utf8");
    socket.on("data", (chunk) => {
      request += chunk;
    });
    socket.on("end", async () => socket.end(await forward(request)));
    socket.on("error", () => socket.destroy());
  });
  await listenPrivately(server, socketPath(dataDir, SOCKET_NAME));
  return server;
}

/** The active relay's answer, or undefined when no relay runs on `dataDir`. */
export async function askRelay(
  dataDir: string,
  request: AdminRequest,
): Promise<{ result: unknown } | undefined> {
  const socket = connect(socketPath(dataDir, SOCKET_NAME));
  try {
    await once(socket, "connect");
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT" || systemCodeOf(error) === "ECONNREFUSED")
      return undefined;
    throw error;
  }
  socket.setTimeout(10_000, () =>
    socket.destroy(new BusError("unavailable", "the relay does not answer")),
  );
  socket.end(JSON.stringify(request));
  const reply = parseJson(adminReply, await readText(socket), "the relay's answer");
  if ("error" in reply) throw new BusError(reply.error.code, reply.error.message);
  return reply;
}
