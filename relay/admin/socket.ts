import { once } from "node:events";
import { createServer, request as httpRequest, type Server } from "node:http";
import { text } from "node:stream/consumers";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { BusError, messageOf, systemCodeOf } from "../../packages/base/core/index.ts";
import { parseJson } from "../../packages/base/protocol/index.ts";
import { listenPrivately, socketPath } from "../../packages/base/system/index.ts";
import type { Backend } from "../journal/index.ts";
import { type NatsAccess, natsAccess } from "../nats/index.ts";
import {
  type AdminOp,
  type AdminRequest,
  type AdminResult,
  passToActive,
  readResult,
} from "./requests.ts";

// Both ends of the socket in a relay's data directory, which speaks HTTP to the operator's commands.

const SOCKET_NAME = "admin.sock";
const TIMEOUT_MS = 10_000;

export async function serveAdmin(
  dataDir: string,
  relay: { backend: Backend | undefined },
  nats: { access: NatsAccess | undefined },
): Promise<Server> {
  const app = new Hono()
    .post("/active", async (c) => c.text(await passToActive(relay.backend, await c.req.text())))
    // This has credentials, but whoever can open the socket can read the signing key too.
    .get("/nats", (c) => c.json(nats.access ?? null));
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  await listenPrivately(server, socketPath(dataDir, SOCKET_NAME));
  return server;
}

/** The active relay's answer, or undefined when no relay runs on `dataDir`. */
export async function askRelay<Op extends AdminOp>(
  dataDir: string,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op> | undefined> {
  const reply = await ask(dataDir, "/active", JSON.stringify(request));
  return reply === undefined ? undefined : readResult(request.op, reply);
}

/** How the relay on `dataDir` reaches NATS. Undefined when it does not, or none runs. */
export async function askForNats(dataDir: string): Promise<NatsAccess | undefined> {
  const reply = (await ask(dataDir, "/nats")) ?? "null";
  return parseJson(natsAccess.nullable(), reply, "the relay's answer") ?? undefined;
}

async function ask(dataDir: string, path: string, body?: string): Promise<string | undefined> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const method = body === undefined ? "GET" : "POST";
  const options = { socketPath: socketPath(dataDir, SOCKET_NAME), agent: false, signal };
  try {
    const [response] = await once(httpRequest({ ...options, method, path }).end(body), "response");
    return await text(response);
  } catch (error) {
    const code = systemCodeOf(error);
    if (code === "ENOENT" || code === "ECONNREFUSED") return undefined;
    const why = signal.aborted
      ? "if it is older than this command, upgrade the relay"
      : messageOf(error);
    throw new BusError("unavailable", `the relay does not answer: ${why}`);
  }
}
