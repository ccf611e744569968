import { expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { mcpOf } from "./mcp-client.ts";
import { clientOf } from "./support.ts";

const world = worldForFile();

test("the tools and the typed client take roles, list them and send to them", async () => {
  const machine = world.machine();
  const client = await clientOf(machine, "program");
  const mcp = await mcpOf(machine, "--thread", "agent");
  const use = async (name: string, args = {}) =>
    (await mcp.callTool({ name, arguments: args })).structuredContent.result;
  await use("bus_call", { op: "join", input: { role: "reviewer" } });
  await client.call("join", { role: ["builder", "tester"] });
  expect(await use("bus_list", { op: "peers", role: "tester" })).toMatchObject([
    { address: "program" },
  ]);
  expect(await use("bus_send", { kind: "note", to: "role:builder", body: "go" })).toMatchObject([
    { to: "program", role: "builder" },
  ]);
  await client.call("question", { to: "role:reviewer", ref: "pr:7", ask: "fine?" });
  const [{ text }] = await use("bus_recv");
  expect(text).toContain("question from program to role:reviewer]");
});
