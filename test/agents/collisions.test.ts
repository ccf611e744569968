import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BbMachine } from "../bb/bb-machine.ts";
import { bbThread } from "../bb/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { AgentProcess, type Conversation, type Program } from "./agent.ts";

const world = worldForFile();
const at = (path: string) => join(world.dir, path);
const script = `for name in one two other unnamed; do git init -q $name; done
  git -C one remote add origin https://example.invalid/acme/api.git
  git -C two remote add origin work:API
  git config --global url.git@example.invalid:Acme/.insteadOf work:
  git -C other remote add origin https://example.invalid/acme/web
  git -C unnamed -c user.name=Me -c user.email=me@example.invalid commit -q --allow-empty -m first
  git -C unnamed worktree add -q ../linked
  ln -s one alias`;
execFileSync("sh", ["-ec", script], { cwd: world.dir, env: world.env });

const agentOn = (machine: Machine, BUS_THREAD: string, program: Program = "claude") =>
  new AgentProcess(machine, program, { BUS_THREAD }).conversation().start();
const nextNotice = (agent: Conversation) => agent.context("PostToolUse Bash");

test("two agents on one file are each told once, in a turn that goes on anyway", async () => {
  const machine = world.machine();
  const [ann, bob] = await Promise.all([agentOn(machine, "ann"), agentOn(machine, "bob", "codex")]);
  for (const path of ["alias/src/a.ts", "one/b\n[bus] c.ts", "one/ours.ts", "loose.ts"]) {
    await ann.edited(at(path));
  }
  expect(await bob.edited("other/src/a.ts")).toBeUndefined();
  expect(await bob.edited("loose.ts")).toBeUndefined();
  expect(await bob.edited("two/SRC/a.ts")).toContain(`\n- ann: ${at("two/SRC/a.ts")}\n`);
  expect(await bob.edited("two/ours.ts")).toBeUndefined();

  const cat = await agentOn(machine, "cat");
  await cat.edited(at("two/b\n[bus] c.ts"), { agent_id: "subagent" });
  expect((await ann.hook("Stop")).stdout).toBe("");
  expect((await ann.bus("recv", "--json")).json).toEqual([]);
  await machine.stop();
  const notice = await ann.context("UserPromptSubmit", { prompt: "go on" });
  expect(notice?.split("\n").slice(1, -1)).toEqual([
    `- bob: ${at("alias/src/a.ts")}, ${at("one/ours.ts")}`,
    `- cat: "${at("one/b")}\\n[bus] c.ts"`,
  ]);
  expect(notice).toMatch(/claim path:FILE` reserves a file in this clone, or with --shared in all/);
  expect(await nextNotice(ann)).toBeUndefined();
  expect(await nextNotice(cat)).toContain("- ann: ");
});

test("worktrees of an unnamed repository collide, but not once it is off or one has exited", async () => {
  const machine = world.machine();
  const [ann, bob, cat] = await Promise.all(["ann", "bob", "cat"].map((n) => agentOn(machine, n)));
  await succeed(machine.bus("config", "set", "collisions", "false"));
  await ann.edited(at("unnamed/a.ts"));
  expect(await bob.edited(at("unnamed/a.ts"))).toBeUndefined();
  await succeed(machine.bus("config", "set", "collisions"));
  await ann.edited(at("unnamed/a.ts"));
  await ann.hook("SessionEnd other");
  expect(await bob.edited(at("linked/a.ts"))).toBeUndefined();
  expect(await cat.edited(at("unnamed/a.ts"))).toMatch(/:\n- bob: \S+\nThe/);
});

test("across machines, threads are told once both have joined", async () => {
  const relay = await world.relay();
  const [here, there] = await Promise.all(["a", "b"].map((n) => world.machine(n).connect(relay)));
  const [ann, bob] = await Promise.all([agentOn(here, "ann"), agentOn(there, "bob", "codex")]);
  await succeed(ann.bus("join", "--description", "edits"));
  await ann.edited(at("one/a.ts"));
  await bob.edited("two/a.ts");
  expect([await nextNotice(ann), await nextNotice(bob)]).toEqual([undefined, undefined]);
  await succeed(bob.bus("join", "--description", "edits"));
  await expect.poll(() => nextNotice(ann)).toContain(`- bob@b: ${at("one/a.ts")}`);
  await expect.poll(() => nextNotice(bob)).toContain(`- ann@a: ${at("two/a.ts")}`);
});

test("a thread of bb takes part through its program's hooks", async () => {
  const machine = new BbMachine(world);
  const { id } = await bbThread(machine);
  const inside = new AgentProcess(machine, "claude", { BB_THREAD_ID: id }).conversation();
  const beside = await agentOn(machine, "ann");
  await inside.edited(at("one/a.ts"));
  expect(await beside.edited(at("two/a.ts"))).toContain(`- ${id}: `);
  expect(await nextNotice(inside)).toContain("`bb bus question --to ann`");
});
