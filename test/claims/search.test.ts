import { beforeAll, expect, test, vi } from "vitest";
import type { Client } from "../../packages/interfaces/client/client.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";

const world = worldForFile();
const [here, there, idle] = ["here", "there", "idle"].map((name) => world.machine(name));
let relay: Awaited<ReturnType<typeof world.relay>>;
let a: Client;

const find = async (query: object) => {
  const { claims, total } = await a.call("holdings", query);
  return [total, ...claims.map(({ key }) => key)];
};

beforeAll(async () => {
  relay = await world.relay();
  await Promise.all([here, there, idle].map((machine) => machine.connect(relay)));
  a = await clientOf(here, "a");
  const far = await clientOf(there, "far");
  await far.call("join", { description: "merges" });
  await a.call("claim", { resource: "lock:db", reason: "Migrate orders" });
  await far.call("claim", { resource: "pr:acme/api#27", reason: "merge" });
  await a.call("claim", { resource: "lock:new", reason: "migrate users" });
  await a.as("queued").call("claim", { resource: "lock:db", reason: "load test", wait: true });
  await vi.waitUntil(async () => (await find({}))[0] === 3, 10_000);
});

test("claims with a queue come first, then the newest of both scopes, a page at a time", async () => {
  expect(await find({})).toEqual([3, "lock:db", "lock:new", "pr:acme/api#27"]);
  expect(await find({ n: 1, offset: 1 })).toEqual([3, "lock:new"]);
  expect(await find({ n: 2, offset: 2 })).toEqual([3, "pr:acme/api#27"]);
  expect(await find({ match: "lock", n: 1, offset: 1 })).toEqual([2, "lock:new"]);
});

test.each([
  [{ match: "zzz" }, []],
  [{ match: " ORDERS  migrate " }, ["lock:db"]],
  [{ match: "queued" }, ["lock:db"]],
  [{ match: "load db" }, ["lock:db"]],
  [{ match: "far@there" }, ["pr:acme/api#27"]],
  [{ match: "pr:27" }, ["pr:acme/api#27"]],
  [{ match: "'pr:027'" }, ["pr:acme/api#27"]],
  [{ match: "https://github.com/Acme/api/pull/27/files" }, ["pr:acme/api#27"]],
  [{ match: "https://github.com/acme/web/pull/27" }, []],
  [{ key: "lock:d" }, []],
  [{ key: "pr:27" }, ["pr:acme/api#27"]],
  [{ thread: "queued" }, ["lock:db"]],
  [{ thread: "far@there" }, ["pr:acme/api#27"]],
  [{ thread: "a@here", queued: true }, ["lock:db"]],
])("%j finds %j", async (query, keys) => {
  expect(await find(query)).toEqual([keys.length, ...keys]);
});

test("servers lists those without peers too, and does not guess while the relay is down", async () => {
  const states = async () => (await here.bus("servers")).stdout;
  await idle.stop();
  await expect
    .poll(states)
    .toBe("here (this one)  online  0 joined\nidle  offline  0 joined\nthere  online  1 joined\n");
  await relay.stop();
  await expect.poll(states).toContain("idle  unknown");
});
