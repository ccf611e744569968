import { dirname } from "node:path";
import { findNatsServer } from "../../relay/nats-server/find.ts";
import { launchNats } from "../../relay/nats-server/launch.ts";
import type { World } from "../support/world.ts";

/** One nats-server on loopback that no relay owns. `settings` are added to its configuration. */
export async function outsideNats(world: World, settings = "") {
  const config = world.file(
    `nats-${crypto.randomUUID()}/nats.conf`,
    `host: 127.0.0.1\nport: -1\njetstream { store_dir: ".", sync_interval: always }\n${settings}\n`,
  );
  const program = await findNatsServer(console.error);
  const server = await launchNats([program, "--config", config], dirname(config));
  world.onClose(server.stop);
  return server;
}
