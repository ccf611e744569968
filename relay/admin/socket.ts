import { once } from "node:events";
import { connect, createServer, type Server } from "node:net";
import { text as readText } from "node:stream/consumers";
import type { z } from "zod";
import { BusError, systemCodeOf } from "../../packages/base/core/errors.ts";
import { listenPrivately } from "../../packages/base/system/files.ts";
import { socketPath } from "../../packages/base/system/paths.ts";
import { type NatsAccess, natsAccess } from "../nats/access.ts";
import type { Relay } from "../relay.ts";
import { type AdminRequest, askActive, readAdminReply } from "./requests.ts";

const SOCKET_NAME = "admin.sock";
/** The one request that a relay answers itself. Whoever can ask can also read the signing key. */
const WHERE_IS_THE_STORE = JSON.stringify({ op: "store" });

/** Passes an operator's requests, one a connection, to whichever relay is active. */
export async function serveAdmin(
  dataDir: string,
  relay: Relay,
  access: () => NatsAccess | undefined,
): Promise<Server> {
  const answer = async (request: string): Promise<string> => {
    if (request !== WHERE_IS_THE_STORE) return askActive(relay.backend, request);
    return JSON.stringify({ result: access() ?? null });
  };
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    let request = "";
    socket.setEncoding("utf8");
    socket.on("data", (chunk) => {
      request += chunk;
    });
    socket.on("end", async () => socket.end(await answer(request)));
    socket.on("error", () => socket.destroy());
  });
  await listenPrivately(server, socketPath(dataDir, SOCKET_NAME));
  return server;
}

/** The active relay's answer, or undefined when no relay runs on `dataDir`. */
export function askRelay<T>(
  dataDir: string,
  request: AdminRequest,
  result: z.ZodType<T>,
): Promise<T | undefined> {
  return ask(dataDir, JSON.stringify(request), result);
}

/** How the relay on `dataDir` reaches NATS. Undefined when it does not, or none runs. */
export async function askForStore(dataDir: string): Promise<NatsAccess | undefined> {
  return (await ask(dataDir, WHERE_IS_THE_STORE, natsAccess.nullable())) ?? undefined;
}

async function ask<T>(
  dataDir: string,
  request: string,
  result: z.ZodType<T>,
): Promise<T | undefined> {
  const socket = connect(socketPath(dataDir, SOCKET_NAME));
  try {
    await once(socket, "connect");
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT" || systemCodeOf(error) === "ECONNREFUSED") {
      return undefined;
    }
    throw error;
  }
  socket.setTimeout(10_000, () =>
    socket.destroy(new BusError("unavailable", "the relay does not answer")),
  );
  socket.end(request);
  return readAdminReply(result, await readText(socket));
}
