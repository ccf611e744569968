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

test("an idle agent comes first, and an agent that exits passes its ask on", async () => {
  const machine = world.machine("agents");
  const sender = await clientOf(machine, "sender");
  const fire = (thread: string, event: string) => {
    const hook = { program: "claude", id: thread, cause: null, pid: 0, ppid: 0, env: {} };
    const inherited = { thread, hosted: false };
    return sender.as(thread).call("hook.event", { ...hook, event, inherited });
  };
  for (const thread of ["busy", "idle"]) {
    for (const event of ["start", "prompt"]) await fire(thread, event);
    await sender.as(thread).call("join", { role: "reviewer" });
  }
  await fire("idle", "stop");
  for (const ask of ["one?", "two?"]) {
    const receipts = await sender.call("question", { to: "role:reviewer", ref: "pr:7", ask });
    expect(receipts).toMatchObject([{ to: "idle" }]);
  }
  await fire("idle", "prompt");
  await fire("busy", "ask");
  for (const evidence of ["one", "two"]) {
    const receipts = await sender.call("done", { to: "role:reviewer", ref: "pr:7", evidence });
    expect(receipts).toMatchObject([{ to: "idle" }]);
  }
  await fire("idle", "end");
  await expect
    .poll(() => sender.call("unanswered", { minutes: 0 }))
    .toMatchObject([{ to_addr: "busy" }, { to_addr: "busy" }]);
});
