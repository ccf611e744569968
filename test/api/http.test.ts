import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer, request as plainRequest } from "node:http";
import { connect as dial } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { request } from "undici";
import { beforeAll, describe, expect, test } from "vitest";
import { catalogue, OPERATION_NAMES } from "../../packages/base/protocol/catalogue.ts";
import { parseArgv } from "../../packages/interfaces/cli/argv.ts";
import { connect } from "../../packages/interfaces/client/connect.ts";
import { Handovers } from "../../packages/interfaces/http/handovers.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { clientOf, httpOf } from "./support.ts";

const world = worldForFile();
const machine = world.machine();
let api: Awaited<ReturnType<typeof httpOf>>;
let key: string;
beforeAll(async () => {
  api = await httpOf(machine);
  key = await api.key({ thread: "ci" });
});

const withAccess = (access: string) =>
  OPERATION_NAMES.filter((op) => catalogue[op].access === access);
const tell = (to: string, body = "hello") => api.admin.as("teller").call("note", { to, body });
const stateOf = async (to: string) => (await api.admin.call("log", { to })).at(-1).state;

describe("a key", () => {
  test("counts only in the Authorization header", async () => {
    for (const wrong of ["", "x", `${key}x`]) {
      const { status, headers } = await api.post(wrong, { op: "claims" });
      expect([status, headers.get("www-authenticate")]).toEqual([401, "Bearer"]);
    }
    const body = '{"op":"claims"}';
    const elsewhere = { method: "POST", body, headers: { cookie: `key=${key}`, "x-api-key": key } };
    expect((await fetch(`${api.url}/api/commands?key=${key}`, elsewhere)).status).toBe(401);
  });

  test("is stored nowhere, and is not listed", async () => {
    const files = readdirSync(machine.home).filter((name) => /^bus\.db|\.log$/.test(name));
    expect(files).toContain("bus.db");
    for (const name of files) {
      expect(readFileSync(join(machine.home, name)).includes(key)).toBe(false);
    }
    const { stdout } = await machine.bus("key", "list");
    expect(stdout).toMatch(/^[\da-f]{12} {2}ci {2}created /);
    expect(stdout).not.toContain(key);
  });

  test("acts as its own thread alone", async () => {
    const claim = { op: "claim", resource: "lock:mine", reason: "r" };
    expect((await api.post(key, claim)).result.claim.holder_thread).toBe("ci");
    expect((await api.post(key, { ...claim, thread: "other" })).status).toBe(400);
  });

  test("cannot administer the server, or reach its files", async () => {
    expect(withAccess("admin")).toEqual(
      expect.arrayContaining(["config.set", "key.create", "connect"]),
    );
    const file = world.file("private.txt", "private");
    for (const command of [
      ...withAccess("admin").map((op) => ({ op })),
      { op: "note", to: "ci", body_file: file },
      { op: "note", to: "ci", body_file: file, idempotency_key: "k" },
      { op: "claim", resource: `path:${file}`, reason: "r" },
    ]) {
      expect([command, (await api.post(key, command)).status]).toEqual([command, 403]);
    }
  });

  test("that is read-only changes nothing, and marks nothing read", async () => {
    const reader = api.admin.as("reader");
    await reader.call("claims");
    await tell("reader");
    await reader.call("recv");
    const readOnly = await api.key({ thread: "reader", read_only: true });
    for (const op of withAccess("write")) {
      expect((await api.post(readOnly, { op })).status).toBe(403);
    }
    expect((await api.post(readOnly, { op: "log", unread: true })).result).toHaveLength(1);
    expect((await api.post(readOnly, { op: "claims" })).ok).toBe(true);
    expect(await stateOf("reader")).toBe("delivered");
    await api.post(await api.key({ thread: "ghost", read_only: true }), { op: "claims" });
    expect(JSON.stringify(await api.admin.call("thread.list"))).not.toContain("ghost");
  });

  test("stops working when it is revoked or expires, also in a call that waits", async () => {
    const { id, key: revoked } = await api.admin.call("key.create", { thread: "leaver" });
    const expiring = await api.key({ thread: "leaver", expires: "1s" });
    const waits = [revoked, expiring].map((one) => api.post(one, { op: "recv", wait: "1h" }));
    await api.post(revoked, { op: "claims" });
    await api.admin.call("key.revoke", { id });
    await Promise.all(waits);
    for (const one of [revoked, expiring]) {
      expect((await api.post(one, { op: "claims" })).status).toBe(401);
    }
  });
});

test("only known hosts and the server's own pages get in", async () => {
  const status = async (headers: object) => {
    const options = { method: "POST", body: '{"op":"claims"}' };
    const response = await request(`${api.url}/api/commands`, {
      ...options,
      headers: { authorization: `Bearer ${key}`, ...headers },
    });
    await response.body.dump();
    return response.statusCode;
  };
  expect(await status({ origin: api.url })).toBe(200);
  expect(await status({ host: "LOCALHOST:1" })).toBe(200);
  for (const headers of [
    { host: "bus.example" },
    { host: "127.0.0.1.example" },
    { origin: "http://bus.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
  ])
    expect([headers, await status(headers)]).toEqual([headers, 403]);
  await api.admin.call("config.set", { key: "allowedHosts", value: "Bus.Example, other" });
  expect(await status({ host: "bus.example:8443", origin: "https://bus.example:8443" })).toBe(200);
});

test("a bad request is refused, and the server carries on", async () => {
  expect((await api.post(key, "{")).status).toBe(400);
  expect((await api.post(key, " ".repeat(2 ** 20 + 1))).status).toBe(413);
  const twice = [{ op: "leave", idempotency_key: "a" }, { "idempotency-key": '"b"' }];
  expect((await api.post(key, ...twice)).error.message).toContain("differ");
  expect((await fetch(`${api.url}/api/nothing`)).status).toBe(404);
  expect((await api.post(key, { op: "claims" }, { "idempotency-key": "a" })).ok).toBe(true);
});

test("messages stay waiting for a reader that left, or did not confirm them", async () => {
  const reader = await api.key({ thread: "fickle" });
  const leaving = AbortSignal.timeout(100);
  await expect(api.post(reader, { op: "recv", wait: "1h" }, {}, leaving)).rejects.toThrow();
  await api.post(reader, { op: "unread" });
  await tell("fickle");
  const end = async (written: boolean) => {
    const taken = await api.post(
      reader,
      { op: "recv", wait: "20s" },
      { "bus-handover": "confirm" },
    );
    expect([taken.result.length, await stateOf("fickle")]).toEqual([1, "stored"]);
    await fetch(`${api.url}/api/handovers/${taken.headers.get("bus-handover")}`, {
      method: "POST",
      headers: { authorization: `Bearer ${reader}` },
      body: JSON.stringify({ written }),
    });
  };
  await end(false);
  await end(true);
  expect(await stateOf("fickle")).toBe("delivered");
});

test("a slow reader's confirmation counts, once, and only its latest is kept", () => {
  const timeouts = [];
  const handovers = new Handovers({ after: (_ms, run) => timeouts.push(run) && (() => {}) });
  const givenBack = [];
  const keep = (name: string, pending?: true) =>
    handovers.keep("reader", { pending, abandoned: () => givenBack.push(name) });
  const [older, newer, lease] = [keep("older", true), keep("newer", true), keep("lease")];
  for (const run of timeouts) run();
  expect(givenBack).toEqual(["older", "newer", "lease"]);
  expect(handovers.take("another", newer)).toBeUndefined();
  const taken = [older, lease, newer, newer].map((id) => !!handovers.take("reader", id));
  expect(taken).toEqual([false, false, true, false]);
});

test("a request that offers HTTP/2 is answered as it is", async () => {
  const headers = { authorization: `Bearer ${key}`, connection: "Upgrade", upgrade: "h2c" };
  const sent = plainRequest(`${api.url}/api/commands`, { method: "POST", headers });
  const [response] = await once(sent.end('{"op":"unread"}'), "response");
  expect(await json(response)).toMatchObject({ ok: true, result: { waiting: 0 } });
});

test("a key that is revoked while its request is on the way does nothing", async () => {
  const { id, key } = await api.admin.call("key.create", { thread: "slow" });
  const headers = { authorization: `Bearer ${key}`, expect: "100-continue" };
  const sent = plainRequest(`${api.url}/api/commands`, { method: "POST", headers });
  await once(sent, "continue");
  await api.admin.call("key.revoke", { id });
  const [response] = await once(sent.end('{"op":"unread"}'), "response");
  expect(await json(response)).toMatchObject({ error: { code: "unauthorized" } });
});

test("messages stay waiting when their answer breaks off halfway", async () => {
  const reader = await api.key({ thread: "cut" });
  // More than the kernel's buffers hold.
  const handoff = { to: "cut", ref: "pr:1", done: "😀".repeat(4_000), next: "😀".repeat(4_000) };
  await Promise.all(
    Array.from({ length: 500 }, () => api.admin.as("teller").call("handoff", handoff)),
  );
  const { host, port } = new URL(api.url);
  const socket = dial(Number(port), "127.0.0.1");
  const headers = `host: ${host}\r\nauthorization: Bearer ${reader}\r\ncontent-length: 13`;
  socket.write(`POST /api/commands HTTP/1.1\r\n${headers}\r\n\r\n{"op":"recv"}`);
  await once(socket, "readable");
  socket.resetAndDestroy();
  expect((await api.post(reader, { op: "recv", wait: "20s" })).result.length).toBe(500);
  await expect.poll(() => stateOf("cut")).toBe("delivered");
});

test("bus schema and the OpenAPI document describe every operation as the server parses it", async () => {
  const { json: schemas } = await machine.bus("schema");
  expect(schemas.map(({ op }) => op)).toEqual(OPERATION_NAMES);
  const document = await (await fetch(`${api.url}/openapi.json`)).json();
  for (const { op, access, schema } of schemas) {
    expect(catalogue[op].input.shape).not.toHaveProperty("op");
    expect("idempotency_key" in schema.properties).toBe(access !== "read");
    if (access === "admin") expect(document.components.schemas[op]).toBeUndefined();
    else expect(document.components.schemas[op]).toMatchObject(schema);
  }
  for (const [, name] of JSON.stringify(document).matchAll(/"\$ref":"([^"]+)"/g)) {
    expect(document.components.schemas).toHaveProperty([name.replace("#/components/schemas/", "")]);
  }

  const fits = (name: string, value: unknown) =>
    new AjvJsonSchemaValidator().getValidator(document.components.schemas[name])(value).valid;
  const { input } = parseArgv(["claim", "lock:x", "--reason", "r", "--wait"], "bus");
  expect(fits("claim", { op: "claim", ...input })).toBe(true);
  expect(fits("claim", { op: "claim", ...input, colour: 1 })).toBe(false);
  expect(fits("Success", await api.post(key, { op: "claims" }))).toBe(true);
  expect(fits("Failure", await api.post(key, { op: "claim" }))).toBe(true);
});

describe("with BUS_URL", () => {
  const remote = (args: string[], env = {}) =>
    world.run(args, { BUS_URL: api.url, BUS_API_KEY: `"${key}"\r\n`, ...env });

  test("the command line reads its files itself, and starts no server", async () => {
    world.file("body.txt", "\uFEFFfrom\r\nafar");
    const sent = await remote(["note", "--to", "ci", "--body-file", "body.txt"]);
    expect(sent.stdout).toMatch(/^sent #\d+ note -> ci\n$/);
    expect((await remote(["recv"])).stdout).toContain("> from\n> afar");
    expect(await stateOf("ci")).toBe("delivered");
    await api.admin.call("task.project.add", { project: "CI" });
    world.file("plan.json", '[{"title": "build"}]');
    expect((await remote(["task", "add-many", "CI", "--file", "plan.json"])).stdout).toContain(
      "CI-1",
    );
    expect(readdirSync(world.dir)).not.toContain(".local");
  });

  test("a second thread is refused, as it would keep nobody out", async () => {
    const client = await connect({ url: api.url, key });
    expect(() => client.as("job")).toThrow("a key acts as its own thread alone");
    client.close();
  });

  /** A server of the test's own, on loopback. */
  const standIn = async (server: ReturnType<typeof createServer>) => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    world.onClose(() => server.close());
    return `http://127.0.0.1:${server.address().port}`;
  };

  test("a proxy is used beyond loopback, and only there", async () => {
    const asked: string[] = [];
    const proxy = createServer().on("connect", ({ url }, socket) => {
      asked.push(url);
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      pipeline(socket, dial(Number(new URL(api.url).port), "127.0.0.1"), socket, () => {});
    });
    const env = { http_proxy: await standIn(proxy), BUS_ALLOW_PLAINTEXT: "1" };
    await api.admin.call("config.set", { key: "allowedHosts", value: "bus.invalid" });
    expect((await remote(["status"], env)).code).toBe(0);
    expect((await remote(["status"], { ...env, BUS_URL: "http://bus.invalid:81" })).code).toBe(0);
    expect(asked).toEqual(["bus.invalid:81"]);
  });

  test("a proxy that refuses its tunnel leaves no doubt that nothing happened", async () => {
    const proxy = createServer().on("connect", (_, socket) =>
      socket.end("HTTP/1.1 502 No\r\n\r\n"),
    );
    const env = {
      http_proxy: await standIn(proxy),
      BUS_ALLOW_PLAINTEXT: "1",
      BUS_URL: "http://bus.invalid:81",
    };
    expect(await remote(["claim", "lock:x", "--reason", "test"], env)).toMatchObject({
      code: 69,
      stderr: expect.stringContaining("the proxy answered HTTP 502"),
    });
  });

  test("another kind of server, and one that hangs up, are told apart", async () => {
    const other = await standIn(createServer((_, response) => response.end('{"ok":true}')));
    const rude = await standIn(createServer(({ socket }) => socket.destroy()));
    const claim = ["claim", "lock:x", "--reason", "test"];
    expect((await remote(claim, { BUS_URL: other })).stderr).toContain("is not from a bus");
    expect((await remote(claim, { BUS_URL: rude })).stderr).toContain("may or may not");
  });

  test("a failure has its exit code, and names its cause", async () => {
    const nobody = { BUS_URL: `http://127.0.0.1:${await freePort()}` };
    const [down, blind, keyless] = await Promise.all([
      remote(["claims"], nobody),
      remote(["lease", "lock:x", "--shared", "--json"], nobody),
      remote(["claims"], { BUS_API_KEY: "" }),
    ]);
    expect(down).toMatchObject({ code: 69, stderr: expect.stringContaining("cannot reach") });
    expect(blind).toMatchObject({ code: 2, stdout: "" });
    expect(keyless).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("BUS_API_KEY is not set"),
    });
  });
});

describe("listening", () => {
  test("a setting that cannot be followed is refused, and the old listener stays", async () => {
    const other = await clientOf(world.machine());
    const set = (client, value: string) => client.request("config.set", { key: "listen", value });
    expect((await set(other, new URL(api.url).host)).error.message).toContain("cannot listen");
    expect((await set(api.admin, "0.0.0.0:0")).error.message).toContain("beyond loopback");
    expect((await api.admin.call("status")).http).toEqual({ url: api.url, why: null });
    // The port that the system chose is what is kept, so it is the same after a restart.
    const { listen } = (await set(other, "0")).result;
    expect(listen).toMatch(/^127\.0\.0\.1:[1-9]\d+$/);
    expect(await other.call("config.get")).toMatchObject({ listen });
    await set(other, "");
    expect((await other.call("status")).http.url).toBeNull();
  });

  test("the port, the keys and a reader of messages survive a crash", async () => {
    const afar = await connect({ url: api.url, key: await api.key({ thread: "afar" }) });
    const messages = afar.messages();
    await tell("afar", "before");
    expect((await messages.next()).value.body).toBe("before");
    const next = messages.next();
    await expect.poll(() => stateOf("afar")).toBe("delivered");
    await machine.crash();
    await api.admin.call("status");
    await tell("afar", "after");
    expect((await next).value.body).toBe("after");
    await messages.return();
    afar.close();
  });

  test("server run --listen serves TLS, which the command line verifies", async () => {
    const { ca, cert, key: tlsKey } = makeCertificates(world.dir, "api");
    const secure = world.machine();
    const flags = ["--listen", "0", "--tls-cert", cert, "--tls-key", tlsKey, "--json"];
    const [line] = await once(world.spawn(["server", "run", ...flags], secure.env).stdout, "data");
    const { stdout } = await secure.bus("key", "create", "--read-only");
    const env = { BUS_URL: JSON.parse(line).url, BUS_API_KEY: stdout };
    const [trusting, doubting] = await Promise.all([
      world.run(["claims"], { ...env, BUS_CA_FILE: ca }),
      world.run(["claims"], env),
    ]);
    expect(trusting.stdout).toBe("no claims\n");
    expect(doubting.stderr).toContain("unable to verify the first certificate");
  });
});
