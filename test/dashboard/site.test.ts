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

test("data needs the key in a header, the right Host and the right Origin, even on loopback", async () => {
  expect(site.link).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#key=[\w-]{32}$/);
  const answers = await Promise.all([
    get("/view"),
    get("/view", { authorization: "" }),
    get("/change?after=0", { authorization: "Bearer wrong" }),
    get(`/view?key=${site.key}`, { authorization: "" }),
    get("/view", { host: "other.example" }),
    get("/", { host: "other.example" }),
    get("/view", { origin: "https://other.example" }),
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

test("it shows who held what and the oldest ask's conversation, and marks nothing as read", async () => {
  const [a, b] = [machine.as("a"), machine.as("b")];
  await succeed(a("claim", "pr:1", "--reason", "first"));
  await succeed(
    b("claim", "pr:1", "--reason", "second", "--wait").then(() => a("release", "pr:1")),
  );
  await succeed(a("question", "--to", "b", "--ref", "pr:1", "--ask", "well?"));
  await succeed(b("recv"));
  await get("/view");
  const { timeline, conversation } = JSON.parse((await get("/view")).text);
  expect(timeline).toMatchObject([
    {
      key: "pr:1",
      spans: [
        { holder: "a", cause: "released" },
        { holder: "b", toMs: null },
      ],
    },
  ]);
  expect(conversation.messages.at(-1)).toMatchObject({ kind: "question", state: "delivered" });
});

test("it goes on showing a project that is shared, also with the relay away", async () => {
  const relay = await world.relay();
  await machine.connect(relay);
  for (const project of ["AG", "OWN"])
    await succeed(machine.bus("task", "project", "add", project));
  await succeed(machine.bus("task", "add", "AG", "--title", "work"));
  await succeed(machine.as("a")("task", "next", "AG"));
  const board = async () => JSON.parse((await get("/view")).text).board;
  const shown = {
    projects: ["AG", "OWN"],
    project: { key: "AG", shared: true },
    columns: [{}, { tasks: [{ key: "AG-1", lease: { holder: "a" } }] }, {}],
  };
  await succeed(machine.bus("task", "share", "AG"));
  expect(await board()).toMatchObject(shown);
  await relay.stop();
  expect(await board()).toMatchObject({ ...shown, project: { as_of: expect.any(String) } });
});

test("it refuses plaintext beyond loopback", async () => {
  const { code, stderr } = await machine.bus("dashboard", "--listen", "0.0.0.0:0");
  expect([code, stderr]).toEqual([1, expect.stringContaining("--tls-cert")]);
});
