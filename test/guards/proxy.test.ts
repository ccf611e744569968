import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { expect, test } from "vitest";
import { ignore } from "../../packages/system/deferred.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();

/** This spelling of 127.0.0.1 counts as beyond loopback. */
const FAR_HOST = "[::ffff:7f00:1]";

test("a link goes through the proxy in the environment, unless it stays on loopback", async () => {
  const relay = await world.relay();
  const tunnels = new Set<string | undefined>();
  const proxy = createServer().on("connect", (request, client) => {
    tunnels.add(request.url);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    const upstream = connect(relay.port, "127.0.0.1").on("error", ignore);
    client.on("error", ignore).pipe(upstream).pipe(client);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  world.onClose(() => proxy.close());
  const machine = world.machine();
  machine.env.http_proxy = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;

  await machine.connect(relay);
  expect([...tunnels]).toEqual([]);

  const far = `${FAR_HOST}:${relay.port}`;
  const token = ["--token-file", await relay.tokenFile("far")];
  await succeed(machine.bus("connect", `ws://${far}`, "--allow-plaintext", ...token));
  await succeed(machine.as("t")("join", "--description", "d"));
  expect([...tunnels]).toEqual([far]);
});
