import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { WebSocket, WebSocketServer } from "ws";
import type { World } from "../support/world.ts";
import type { Frames } from "./fixture.ts";

/** Passes a link on to the relay at `target`, keeping its frames. `edit` may change the hello. */
export async function tapLink(world: World, target: string, edit = (hello: string) => hello) {
  const frames: Frames = { up: [], down: [] };
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
  server.on("connection", (near) => {
    const far = new WebSocket(target);
    let count = 0;
    near.pause();
    far.on("open", () => near.resume());
    near.on("message", (data) => {
      frames.up.push(String(data));
      far.send(count++ === 0 ? edit(String(data)) : String(data));
    });
    far.on("message", (data) => {
      frames.down.push(String(data));
      near.send(String(data));
    });
    near.on("error", () => near.terminate()).on("close", () => far.terminate());
    far.on("error", () => far.terminate()).on("close", () => near.close());
  });
  await once(server, "listening");
  world.onClose(() => {
    for (const client of server.clients) client.terminate();
    server.close();
  });
  return { url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`, frames };
}
