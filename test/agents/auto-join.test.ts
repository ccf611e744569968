import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { BbMachine, install } from "../bb/bb-machine.ts";
import { untilState } from "../operating/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { AgentProcess } from "./agent.ts";

const world = worldForFile();
const relay = await world.relay();
const observer = await world.machine("observer").connect(relay);
const inviteFor = async (name: string) => (await relay.admin("invite", name)).stdout;
const peersOn = (name: string) => async () =>
  (await observer.bus("peers", "--json")).json.flatMap(({ server, thread, description }) =>
    server === name ? [`${thread}: ${description}`] : [],
  );

const script = `git init -q -b fix/login
  git remote add origin https://me:secret@example.invalid/acme/api.git`;
execFileSync("sh", ["-ec", script], { cwd: world.dir, env: world.env });

test("connect says what is shared, and names the agents that have no hooks", async () => {
  const machine = world.machine("plain");
  machine.env.CLAUDE_CONFIG_DIR = `${world.file("elsewhere/x")}/..`;
  world.file(".codex/config.toml");
  await succeed(machine.bus("install", "codex"));
  await succeed(machine.bus("config", "set", "localRepos", "me/*"));
  const { stdout, stderr } = await succeed(machine.bus("connect", await inviteFor("plain")));
  expect(stdout).toMatch(/pull requests outside me\/\*.*\n.*bus connect --auto-join\n$/);
  expect(stderr).toBe("bus: Claude Code has no hooks yet. Add them with: bus install claude\n");

  await new AgentProcess(machine, "claude").conversation().start();
  expect(await peersOn("plain")()).toEqual([]);
});

test("an agent joins as it starts, also without the relay, and leaves as it exits", async () => {
  const machine = world.machine("box");
  const peers = peersOn("box");
  await succeed(machine.bus("connect", await inviteFor("box"), "--auto-join"));
  const [brief, lasting] = [
    new AgentProcess(machine, "claude"),
    new AgentProcess(machine, "codex"),
  ];
  const first = brief.conversation();
  expect(await first.context("SessionStart startup")).toContain("is in the shared space");
  await succeed(first.bus("thread", "name", "reviewer"));
  await expect.poll(peers).toEqual(["reviewer: claude in acme/api on fix/login"]);

  await relay.stop();
  const second = await lasting.conversation().start();
  await relay.start();
  await untilState(machine, "connected");
  const thread = await second.thread();
  await expect.poll(peers).toContain(`${thread}: codex in acme/api on fix/login`);

  // One that has described itself stays, so that its mail awaits a resume.
  await succeed(second.bus("join", "--description", "builds"));
  await machine.stop();
  for (const { child } of [brief, lasting]) child.kill();
  await untilState(machine, "connected");
  await expect.poll(peers).toEqual([`${thread}: builds`]);
});

test("in bb a thread joins at its first turn, and may leave", async () => {
  const machine = new BbMachine(world, "ide", install(world, "cjs"));
  const peers = peersOn("ide");
  await succeed(machine.bus("connect", await inviteFor("ide"), "--auto-join"));
  for (const thread of ["thr_a", "thr_b"]) await machine.bb.add(thread);
  await machine.bb.beginTurn("thr_a");
  await expect.poll(peers).toEqual([expect.stringMatching(/^thr_a: echo in acme\/api on fix/)]);
  await succeed(machine.as("thr_a")("leave"));
  for (const thread of ["thr_a", "thr_b"]) await machine.bb.beginTurn(thread);
  await expect.poll(peers).toEqual([expect.stringMatching(/^thr_b: /)]);
});
