import { request } from "undici";
import { beforeAll, expect, test } from "vitest";
import { httpOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { startDashboard } from "./support.ts";

const world = worldForFile();
const machine = world.machine();
let site: Awaited<ReturnType<typeof startDashboard>>;

beforeAll(async () => {
  site = await startDashboard(machine, { BUS_THREAD: "b" });
});

async function get(path: string, headers = {}, method = "GET") {
  const authorization = `Bearer ${site.key}`;
  const response = await request(site.url + path, {
    method,
    headers: { authorization, ...headers },
  });
  return {
    status: response.statusCode,
    headers: response.headers,
    text: await response.body.text(),
  };
}

async function call(op: string, input: object, { url, key } = site, more = {}) {
  const headers = { authorization: `Bearer ${key}`, ...more };
  const body = JSON.stringify(input);
  return (await request(`${url}/call/${op}`, { method: "POST", headers, body })).body.json();
}

test("data needs the key in a header, the right Host and the right Origin, even on loopback", async () => {
  expect(site.link).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#key=[\w-]{32}$/);
  const answers = await Promise.all([
    get("/pulse"),
    get("/pulse", { authorization: "" }),
    get("/call/snapshot", { authorization: "Bearer wrong" }, "POST"),
    get(`/pulse?key=${site.key}`, { authorization: "" }),
    get("/pulse", { host: "other.example" }),
    get("/", { host: "other.example" }),
    get("/pulse", { origin: "https://other.example" }),
    get("/api/commands", {}, "POST"),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([200, 401, 401, 401, 403, 403, 403, 404]);
});

test("the page allows nothing inline and nothing from elsewhere", async () => {
  const { status, headers } = await get("/", { authorization: "" });
  expect(status).toBe(200);
  expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers["content-security-policy"]).not.toMatch(/unsafe|http|\*/);
});

test("looking marks nothing as read, and the gate passes reads alone", async () => {
  const [a, b] = [machine.as("a"), machine.as("b")];
  await succeed(b("recv"));
  await succeed(a("question", "--to", "b", "--ref", "pr:1", "--ask", "well?"));
  await succeed(b("recv"));
  await call("log", { ref: "pr:1" });
  expect((await call("log", { ref: "pr:1" })).result).toMatchObject([{ state: "delivered" }]);
  expect((await call("publish", { type: "a.b" })).error.code).toBe("forbidden");
  expect((await call("config.get", {})).error.code).toBe("forbidden");
});

test("only with --as does it act: as that thread, by the page's verbs, and for no other site", async () => {
  await succeed(machine.as("c")("recv"));
  const note = { to: "c", body: "hello" };
  expect((await call("note", note)).error.message).toContain("read-only");

  const acting = await startDashboard(machine, { BUS_THREAD: "b" }, "--as", "ann");
  const refusals = await Promise.all([
    call("note", note, acting, { origin: "https://other.example" }),
    call("note", note, acting, { host: "other.example" }),
    call("note", note, acting, { authorization: "" }),
    call("note", note, { ...acting, key: site.key }),
    call("note", { to: "c", body_file: world.file("private.txt", "secret") }, acting),
    call("key.create", { wide: true }, acting),
  ]);
  expect(refusals.map(({ error }) => error.code).join(" ")).toBe(
    "forbidden forbidden unauthorized unauthorized forbidden forbidden",
  );
  const once = { ...note, idempotency_key: "k" };
  await call("note", once, acting);
  expect(await call("note", once, acting)).toMatchObject({ replayed: true });
  expect((await call("log", { to: "c" })).result).toMatchObject([
    { from_thread: "ann", body: "hello" },
  ]);
});

test("--as refuses a bad name, and through BUS_URL any but the key's thread", async () => {
  await expect(startDashboard(machine, {}, "--as", "a b")).rejects.toThrow("a b");
  const { url, key } = await httpOf(machine);
  const env = { BUS_URL: url, BUS_API_KEY: await key({ thread: "ci", wide: true }) };
  await expect(startDashboard(machine, env, "--as", "ann")).rejects.toThrow(
    "bus key create --wide --thread ann",
  );
});

test("it refuses plaintext beyond loopback", async () => {
  const { code, stderr } = await machine.bus("dashboard", "--listen", "0.0.0.0:0");
  expect([code, stderr]).toEqual([1, expect.stringContaining("--tls-cert")]);
});
