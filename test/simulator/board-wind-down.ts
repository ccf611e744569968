import type { view } from "../../packages/base/protocol/index.ts";
import { AG, SCHEDULE } from "./board-workload.ts";
import { resultOf } from "./history.ts";
import { numberOf } from "./task-names.ts";
import { FORCE } from "./workload.ts";
import type { Cluster } from "./world/cluster.ts";
import type { Machine } from "./world/machine.ts";

const ROUNDS = 20;
const EVERY_TASK = { all: true, n: 500 };

/** Finishes every task as users would, and then has each server say what it has. */
export async function finishBoard(cluster: Cluster) {
  const { scheduler, shape } = cluster;
  const machines = cluster.machines.slice(0, shape.servers);
  for (const machine of machines) {
    await cluster.ask(machine, "janitor", "task.schedule.remove", SCHEDULE);
    for (const thread of [...shape.threads, "v"]) {
      await cluster.ask(machine, thread, "task.unwait", AG);
    }
  }
  for (const machine of machines) {
    for (let round = 0; round < ROUNDS; round++) {
      const open = resultOf(await cluster.ask(machine, null, "task.list", AG))?.tasks ?? [];
      if (open.length === 0) break;
      for (const task of open) await cluster.finish(finishTask(machine, task, machines));
      await scheduler.runFor(500);
    }
  }
  for (const machine of machines) {
    // This has the projects that were set aside too.
    await cluster.ask(machine, null, "task.list", EVERY_TASK);
    const all = await cluster.ask(machine, null, "task.list", { ...AG, ...EVERY_TASK });
    for (const { key } of resultOf(all)?.tasks ?? []) {
      await cluster.ask(machine, null, "task.show", { key });
    }
  }
}

async function finishTask(machine: Machine, task: view.TaskRow, machines: Machine[]) {
  const key = `AG-${numberOf(task.key)}`;
  const resource = `task:${key}`;
  const result = `last word on ${key}`;
  if (task.state === "failed") await machine.call("janitor", "task.retry", { key });
  if (task.state === "in_progress") {
    const claim = resultOf(await machine.call(null, "lease", { resource }))?.claim;
    if (!claim) return;
    const home = machines.find(({ server }) => server === (claim.holder_server ?? machine.server));
    if (home) return void (await home.call(claim.holder_thread, "task.done", { key, result }));
    // The holder is on a home that has lost its name.
    await machine.call("janitor", "join", { description: "tidies" });
    await machine.call("janitor", "release", { resource, ...FORCE });
  }
  const taken = await machine.call("janitor", "task.take", { key, ttl: "30m" });
  if (resultOf(taken)) await machine.call("janitor", "task.done", { key, result });
}
