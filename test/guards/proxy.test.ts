import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect, createServer as createTcpServer } from "node:net";
import { pipeline } from "node:stream";
import { beforeAll, expect, test } from "vitest";
import { ignore } from "../../packages/base/system/deferred.ts";
import { untilState } from "../operating/support.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { type RelayProcess, succeed } from "../support/world.ts";

const world = worldForFile();
const { ca, cert, key } = makeCertificates(world.dir, "ours");
const tls = { cert: readFileSync(cert), key: readFileSync(key) };
/** Only our proxies know the way to it. */
const FAR = "wss://relay.invalid";
let relay: RelayProcess;

beforeAll(async () => {
  relay = await world.relay("--tls-cert", cert, "--tls-key", key);
});

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  world.onClose(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

const join = (client, port = relay.port) =>
  pipeline(client, connect(port, "127.0.0.1"), client, ignore);

/** Tunnels to the relay whatever it is asked for, and notes that and who asked. */
async function httpProxy(server = createServer(), port = relay.port) {
  const asked: string[] = [];
  server.on("connect", ({ url, headers }, client) => {
    asked.push(`${url} ${atob(headers["proxy-authorization"]?.slice("Basic ".length) ?? "")}`);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    join(client, port);
  });
  return { asked, address: await listening(server) };
}

async function connectWith(machine, env, url = FAR) {
  const args = ["connect", url, "--token-file", await relay.tokenFile(machine.name)];
  return world.run(args, { ...machine.env, NODE_EXTRA_CA_CERTS: ca, ...env });
}

test("the link keeps the proxy and certificates of connect, whoever starts the server", async () => {
  const [proxy, other] = [await httpProxy(), await httpProxy()];
  const machine = world.machine();
  machine.env.HTTPS_PROXY = other.address;
  await succeed(machine.bus("status"));

  await succeed(connectWith(machine, { HTTPS_PROXY: `me:p%40ss@${proxy.address}` }));
  await machine.crash();
  await untilState(machine, "connected");
  expect(proxy.asked).toEqual(Array(2).fill("relay.invalid:443 me:p@ss"));

  await succeed(connectWith(machine, {}, relay.url));
  expect([proxy.asked.length, other.asked]).toEqual([2, []]);
});

test("certificates that only the server was started with are not trusted", async () => {
  const machine = world.machine();
  await succeed(world.run(["status"], { ...machine.env, NODE_EXTRA_CA_CERTS: ca }));
  expect(await connectWith(machine, { NODE_EXTRA_CA_CERTS: "" }, relay.url)).toMatchObject({
    code: 69,
    stderr: expect.stringContaining("unable to verify"),
  });
});

test("a proxy may speak TLS, or SOCKS", async () => {
  const machine = world.machine();
  const secure = await httpProxy(createTlsServer(tls));
  await succeed(connectWith(machine, { https_proxy: `https://${secure.address}` }));
  expect(secure.asked).toEqual(["relay.invalid:443 "]);

  const asked: string[] = [];
  const socks = createTcpServer(async (client) => {
    const [USER_AND_PASSWORD, GRANTED] = [2, 0];
    for (const reply of [
      [5, USER_AND_PASSWORD],
      [1, GRANTED],
      [5, GRANTED, 0, 1, 127, 0, 0, 1, 0, 0],
    ]) {
      asked.push(String((await once(client, "data"))[0]));
      client.write(Buffer.from(reply));
    }
    join(client);
  });
  await succeed(
    connectWith(machine, { ALL_PROXY: `socks5h://me:p%40ss@${await listening(socks)}` }),
  );
  expect(asked.join()).toMatch(/p@ss.*relay\.invalid/s);
});

test("an invite's pin is checked through a proxy", async () => {
  const own = await world.relay("--own-cert", "--url", FAR);
  const invite = (await succeed(own.admin("invite", "far"))).stdout;
  const machine = world.machine();
  const through = async (port: number) => {
    const HTTPS_PROXY = (await httpProxy(createServer(), port)).address;
    return world.run(["connect", invite], { ...machine.env, HTTPS_PROXY, NODE_EXTRA_CA_CERTS: ca });
  };
  // That one's certificate has the right name, and an authority that this machine trusts.
  expect((await through(relay.port)).stderr).toContain(
    "is not from the relay that made the invite",
  );
  expect((await succeed(through(own.port))).stdout).toContain(`connected to ${FAR} as far`);
});

test("a proxy that cannot be used is named, without its password", async () => {
  const machine = world.machine();
  const dead = `127.0.0.1:${await freePort()}`;
  const strict = await listening(
    createServer().on("connect", (_request, client) => client.end("HTTP/1.1 407 Who\r\n\r\n")),
  );
  for (const [HTTPS_PROXY, code, cause] of [
    [`socks4://me:secret@${dead}`, 1, "the proxy in HTTPS_PROXY cannot be used: socks4://"],
    [`me:secret@${dead}`, 69, `through the proxy ${dead} of HTTPS_PROXY, connect ECONNREFUSED`],
    [`me:secret@${strict}`, 69, `through the proxy ${strict} of HTTPS_PROXY, it answered HTTP 407`],
  ]) {
    const ran = await connectWith(machine, { HTTPS_PROXY });
    expect(ran).toMatchObject({ code, stderr: expect.stringContaining(cause) });
    expect(ran.stderr).not.toContain("secret");
  }
});

test("a relay at a sub-path is asked for as typed, and a redirect is explained", async () => {
  const plain = await world.relay();
  // As nginx treats `location /bus/`.
  const front = createServer().on("upgrade", ({ url, headers }, client) => {
    if (url !== "/bus/") {
      return client.end("HTTP/1.1 301 Moved\r\nLocation: /bus/\r\nContent-Length: 0\r\n\r\n");
    }
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    client.unshift(`GET / HTTP/1.1\r\n${lines.join("")}\r\n`);
    join(client, plain.port);
  });
  const url = `ws://${await listening(front)}/bus`;
  const machine = world.machine();
  await expect(machine.connect(plain, url)).rejects.toThrow(`final slash: ${url}/`);
  await machine.connect(plain, `${url}/`);
  expect(await machine.relayState()).toBe("connected");
});
