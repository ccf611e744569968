import { createServer } from "node:http";
import { join } from "node:path";
import { openDatabase } from "../../../packages/base/sqlite/sqlite.ts";

// An HTTP server with no routes, keys, rules or parsing. Requests that arrive together share a sync,
// and each is answered with its own body.

const { DATA = "", PORT } = process.env;
const db = openDatabase(join(DATA, "db"));
db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE frames (frame BLOB)");
const insert = db.prepare("INSERT INTO frames VALUES (?)");
const waiting: { body: Buffer; answer(): void }[] = [];

function commit() {
  insert.run(Buffer.concat(waiting.map(({ body }) => body)));
  for (const { answer } of waiting.splice(0)) answer();
}

createServer((request, response) => {
  const parts: Buffer[] = [];
  request.on("data", (part) => parts.push(part));
  request.on("end", () => {
    const body = Buffer.concat(parts);
    if (waiting.push({ body, answer: () => response.end(body) }) === 1) setImmediate(commit);
  });
}).listen(Number(PORT), "127.0.0.1", () => console.log("listening"));
