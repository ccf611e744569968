import { expect, test } from "vitest";
import { BbMachine } from "../bb/bb-machine.ts";
import { bbThread } from "../bb/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { AgentProcess } from "./agent.ts";

const machine = new BbMachine(worldForFile());

test("where bb serves the home, its threads are checked and guarded, and an agent beside them is woken", async () => {
  const thread = await bbThread(machine);
  const inside = new AgentProcess(machine, "claude", { BB_THREAD_ID: thread.id }).conversation();
  const merge = async () => (await inside.wouldRun("gh pr merge 7 -R o/r")).code;
  expect([(await thread.run("check", "pr:o/r#7")).code, await merge()]).toEqual([75, 2]);
  await thread.run("claim", "pr:o/r#7", "--reason", "merge");
  expect([(await thread.run("check", "pr:o/r#7")).code, await merge()]).toEqual([0, 0]);

  const beside = await new AgentProcess(machine, "claude").conversation().start();
  await thread.run("question", "--to", await beside.thread(), "--ref", "pr:7", "--ask", "why?");
  expect(await beside.woken()).toContain("1 message is waiting");
});
