import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { systemCodeOf } from "../../packages/core/errors.ts";

const handedOut = new Set<number>();

/**
 * A free loopback port, never the same twice. It lies below the range that the system gives to
 * outgoing connections, so none of those takes it while its server starts or restarts.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const server = createServer().listen(port, "127.0.0.1");
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if (systemCodeOf(error) !== "EADDRINUSE") throw error;
    }
  }
}
