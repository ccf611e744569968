import { request } from "undici";
import { beforeAll, expect, test } from "vitest";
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

async function call(op: string, input: object) {
  const headers = { authorization: `Bearer ${site.key}` };
  const body = JSON.stringify(input);
  return (await request(`${site.url}/call/${op}`, { method: "POST", headers, body })).body.json();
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

test("it refuses plaintext beyond loopback", async () => {
  const { code, stderr } = await machine.bus("dashboard", "--listen", "0.0.0.0:0");
  expect([code, stderr]).toEqual([1, expect.stringContaining("--tls-cert")]);
});
