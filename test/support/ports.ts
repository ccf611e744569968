import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { systemCodeOf } from "../../packages/base/core/errors.ts";

/**
 * A loopback port that stays free while its server starts or restarts. It lies below the range that
 * the system gives out, and this process keeps the same port of UDP, so no other test picks it.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(10_000, 32_768);
    const reservation = createSocket("udp4").unref();
    try {
      await once(reservation.bind(port, "127.0.0.1"), "listening");
      const server = createServer().listen(port, "127.0.0.1");
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      reservation.close();
      if (systemCodeOf(error) !== "EADDRINUSE") throw error;
    }
  }
}
