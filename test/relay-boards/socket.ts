import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { WebSocket } from "ws";
import { hello, isAnswer } from "../guards/frames.ts";
import type { RelayProcess } from "../support/world.ts";
import { BoardClient } from "./stage.ts";

/** The same client, on a WebSocket to a real relay. It ends with that relay. */
export async function connectTo(relay: RelayProcess, server: string) {
  const token = readFileSync(await relay.tokenFile(server), "utf8").trim();
  const socket = new WebSocket(relay.url);
  const waiting: ((answer?: unknown) => void)[] = [];
  const pushed = new EventEmitter();
  socket.on("message", (data) => {
    for (const item of JSON.parse(String(data)).items) {
      if (isAnswer(item)) waiting.shift()(item);
      else pushed.emit(item.type);
    }
  });
  socket.on("close", () => {
    for (const resolve of waiting.splice(0)) resolve();
  });
  await once(socket, "open");
  socket.send(JSON.stringify(hello(token)));
  await once(pushed, "synced");

  let frames = 1;
  const ask = (requests: unknown[]) => {
    socket.send(JSON.stringify({ n: ++frames, requests }));
    return Promise.all(requests.map(() => new Promise((resolve) => waiting.push(resolve))));
  };
  const client = Object.assign(new BoardClient(undefined, server), { link: { ask } });
  await client.ask({ op: "reconciled" });
  return client;
}
