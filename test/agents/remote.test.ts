import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { httpOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { succeed } from "../support/world.ts";
import { AgentProcess } from "./agent.ts";

const world = worldForFile();
const host = world.machine();
const api = await httpOf(host);
const peer = host.as("peer");

/** A conversation on a machine of its own, whose `BUS_THREAD` names another than its key does. */
async function inContainer(thread: string, url = api.url) {
  const env = { BUS_URL: url, BUS_API_KEY: await api.key({ thread }), BUS_THREAD: "peer" };
  const machine = world.machine();
  return { machine, talk: new AgentProcess(machine, "claude", env).conversation() };
}

test("with BUS_URL the guard asks that server, as the key's thread", async () => {
  const { machine, talk } = await inContainer("ci");
  await succeed(peer("claim", "pr:acme/api#1", "--reason", "merge"));
  await succeed(talk.bus("claim", "pr:acme/api#2", "--reason", "merge"));
  expect(await talk.wouldRun("gh pr merge 1 -R acme/api")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("peer holds it"),
  });
  expect(await talk.wouldRun("gh pr merge 2 -R acme/api")).toMatchObject({ code: 0 });
  expect(existsSync(machine.home)).toBe(false);

  const cut = await inContainer("ci", `http://127.0.0.1:${await freePort()}`);
  expect(await cut.talk.wouldRun("gh pr merge 2 -R acme/api")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("cannot reach"),
  });
});

test("this machine's files are still under this machine's claims", async () => {
  const { machine, talk } = await inContainer("editor");
  const file_path = join(world.dir, "theirs.txt");
  await succeed(machine.as("neighbour")("claim", `path:${file_path}`, "--reason", "edit"));
  expect(await talk.hook("PreToolUse Write", { tool_input: { file_path } })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("under neighbour's claim"),
  });
});

test("the agent is told of the key's thread and its mail, and its exit ends no claim", async () => {
  const { machine, talk } = await inContainer("job");
  await succeed(talk.bus("claim", "lock:job", "--reason", "work"));
  expect(await talk.context("SessionStart startup")).toMatch(/the thread job .*holds: lock:job/s);
  await succeed(peer("question", "--to", "job", "--ref", "lock:job", "--ask", "when"));
  expect(await talk.context("PostToolUse Bash")).toContain("1 message is waiting");
  expect(await talk.context("PostToolUse Bash")).toBeUndefined();
  expect((await talk.hook("Stop")).json).toMatchObject({ decision: "block" });
  expect(await talk.woken()).toBe("exit 0");
  await succeed(talk.hook("SessionEnd prompt_input_exit"));
  await succeed(talk.bus("check", "lock:job"));
  expect(existsSync(machine.home)).toBe(false);
});
