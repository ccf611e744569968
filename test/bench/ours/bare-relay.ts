import { WebSocketServer } from "ws";
import { ignore } from "../../../packages/base/system/deferred.ts";
import { NatsSource } from "../../../relay/nats/source.ts";

// A relay with no rules, no state and no parsing. It writes each frame to the journal's bucket, as
// one compare-and-swap, and then answers with it. With `TO_ALL`, every connection gets it.

const { DATA = "", PORT, NATS_ACCESS, TO_ALL } = process.env;
const log = { info: ignore, warn: ignore, error: ignore };
const backend = await new NatsSource(DATA, NATS_ACCESS && JSON.parse(NATS_ACCESS), log).connect();
const store = await backend.openStore([]);
const revisions: number[] = [];
let writes = 0;

const server = new WebSocketServer({ host: "127.0.0.1", port: Number(PORT) }, () =>
  console.log("listening"),
);
server.on("connection", (socket) =>
  socket.on("message", async (frame: Buffer) => {
    const slot = writes++ % store.slots;
    revisions[slot] = await store.write(slot, frame, revisions[slot] ?? 0);
    for (const client of TO_ALL ? server.clients : [socket]) client.send(frame);
  }),
);
