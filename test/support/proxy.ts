import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

export type LinkFault = "none" | "cut" | "silent" | "deaf";

/**
 * A loopback TCP proxy. `cut` closes every connection, `silent` swallows both directions, and
 * `deaf` passes requests on but swallows the replies. Any change of fault drops a spoiled connection.
 */
export async function startProxy(targetPort: number) {
  let fault: LinkFault = "none";
  const sockets = new Set<Socket>();
  const server = createServer((client) => {
    if (fault === "cut") return client.destroy();
    const upstream = connect(targetPort, "127.0.0.1");
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.setNoDelay();
      from.on("data", (bytes) => {
        if (fault === "none" || (fault === "deaf" && from === client)) to.write(bytes);
      });
      from.on("error", () => from.destroy());
      from.on("close", () => {
        sockets.delete(from);
        if (fault !== "silent") to.end();
      });
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const dropAll = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    url: `ws://127.0.0.1:${(server.address() as AddressInfo).port}`,
    set(next: LinkFault) {
      if (next === "cut" || fault !== "none") dropAll();
      fault = next;
    },
    close() {
      dropAll();
      server.close();
    },
  };
}
