import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { WebSocket } from "ws";
import { openDatabase } from "../../../packages/base/sqlite/sqlite.ts";

// A local server with no rules, no index and no parsing. It passes on what its one client sends,
// and stores each frame from the relay before it hands that to the client. One that starts with
// "!" is stored while the relay works, as a release is. Without a relay it stores and answers.

const { DATA = "", RELAY = "" } = process.env;
const db = openDatabase(join(DATA, "db"));
db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE frames (frame BLOB)");
const insert = db.prepare("INSERT INTO frames VALUES (?)");
const relay = RELAY === "" ? undefined : new WebSocket(RELAY);
if (relay) await once(relay, "open");

const goesAhead = (frame: Buffer) => frame.toString("latin1", 0, 1) === "!";

createServer((client) => {
  client.on("data", (frame) => {
    relay?.send(frame);
    if (!relay || goesAhead(frame)) insert.run(frame);
    if (!relay) client.write(frame);
  });
  relay?.on("message", (frame: Buffer) => {
    if (!goesAhead(frame)) insert.run(frame);
    client.write(frame);
  });
}).listen(join(DATA, "socket"), () => console.log("listening"));
