import { expect, test } from "vitest";
import { AgentProcess } from "../agents/agent.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";

const world = worldForFile();
const machine = world.machine();
const admin = await clientOf(machine);
await admin.call("config.set", { key: "attentionPrompt", value: "0s" });

const PERMISSION = { hook_event_name: "PermissionRequest" };
const waiting = async () => (await admin.call("attention")).items.map(({ subject }) => subject);

test.each([
  ["claude", PERMISSION],
  ["codex", PERMISSION],
  ["codex", { tool_name: "request_user_input", tool_input: {} }],
] as const)("%s waits on its user from %j to the call's end", async (program, prompt) => {
  const agent = new AgentProcess(machine, program);
  const talk = await agent.conversation().start();
  expect(await talk.hook("PreToolUse Bash", prompt)).toMatchObject({ code: 0, stdout: "" });
  const command = `ps -o tty,args -p ${agent.child.pid}`;
  expect((await admin.call("attention")).items).toMatchObject([{ kind: "agent_waiting", command }]);
  await talk.hook("PostToolUse Bash");
  expect(await waiting()).toEqual([]);
});

test("only the subagent that asked ends its prompt, and an idle thread is then idle again", async () => {
  const talk = await new AgentProcess(machine, "claude", { BUS_THREAD: "boss" })
    .conversation()
    .start();
  await talk.hook("PreToolUse Bash", { ...PERMISSION, agent_id: "one" });
  await talk.hook("PostToolUse Bash", { agent_id: "two" });
  expect(await waiting()).toEqual(["boss"]);
  await talk.hook("PostToolUse Bash", { agent_id: "one" });
  const threads = await admin.call("thread.list");
  expect(threads.find(({ thread }) => thread === "boss")?.activity).toBe("idle");
});
