import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import type { Server } from "node:net";

/** Listens on a Unix socket. The caller holds a lock, so a socket found there is a dead one's. */
export async function listenPrivately(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  server.listen({ path, backlog: 4096 });
  await once(server, "listening");
  chmodSync(path, 0o600);
}
