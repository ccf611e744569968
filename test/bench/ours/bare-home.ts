import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { WebSocket } from "ws";
import { openDatabase } from "../../../packages/base/sqlite/sqlite.ts";

// A local server with no rules, no index and no parsing. It passes on what its one client sends,
// and stores it while the relay works. A frame that it did not send is stored before it is handed
// to the client. Without a relay it stores and answers.

const { DATA = "", RELAY = "" } = process.env;
const db = openDatabase(join(DATA, "db"));
db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE frames (frame BLOB)");
const insert = db.prepare("INSERT INTO frames VALUES (?)");
const relay = RELAY === "" ? undefined : new WebSocket(RELAY);
if (relay) await once(relay, "open");

createServer((client) => {
  let hasSent = false;
  client.on("data", (frame) => {
    relay?.send(frame);
    hasSent = true;
    insert.run(frame);
    if (!relay) client.write(frame);
  });
  relay?.on("message", (frame: Buffer) => {
    if (!hasSent) insert.run(frame);
    client.write(frame);
  });
}).listen(join(DATA, "socket"), () => console.log("listening"));
