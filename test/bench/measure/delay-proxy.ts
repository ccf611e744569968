import { connect, createServer, type Socket } from "node:net";

// Passes PORT's connections on to TARGET, and holds every byte for half of ROUND_TRIP_MS.

const { PORT, TARGET, ROUND_TRIP_MS } = process.env;

function pass(from: Socket, to: Socket): void {
  const later = (action: () => void) => setTimeout(action, Number(ROUND_TRIP_MS) / 2);
  from.setNoDelay();
  from.on("data", (bytes) => later(() => to.write(bytes)));
  from.on("close", () => later(() => to.destroy()));
  from.on("error", () => from.destroy());
}

createServer((client) => {
  const server = connect(Number(TARGET), "127.0.0.1");
  pass(client, server);
  pass(server, client);
}).listen(Number(PORT), "127.0.0.1", () => console.log("listening"));
