import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect } from "vitest";
import type { Client } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForTest } from "../support/lifetime.ts";
import { ROOT } from "../support/world.ts";

interface Size {
  workers: number;
  tasks: number;
  /** Each round kills two workers, and then one of the three servers or the relay. */
  rounds: number;
}

const CLIENT = join(ROOT, "dist/index.js");
const WORKER = join(import.meta.dirname, "drain-worker.mjs");
const STALL_EVERY = 150;

/** Each task is blocked by up to three of the 200 before it. */
function planOf(tasks: number) {
  const picks = fc.sample(fc.uniqueArray(fc.integer({ min: 1, max: 200 }), { maxLength: 3 }), {
    seed: 1,
    numRuns: tasks,
    unbiased: true,
  });
  return picks.map((back, index) => ({
    title: `task ${index + 1}`,
    blocked_by: back.filter((n) => n <= index).map((n) => `AG-${index + 1 - n}`),
    attempts: 100,
    backoff: "1s",
    payload: { stall: index % STALL_EVERY === 0 },
  }));
}

/** From the sharer's event stream: when each task was done, and the revision that its lease began at. */
async function finishesIn(bus: Client) {
  const live = new Map<string, number>();
  const finishes = new Map<string, { at: number; revision: number | undefined }[]>();
  for (let after = 0, more = true; more; ) {
    const page = await bus.call("events", { after, n: 1_000 });
    expect(page.missed).toBe(0);
    for (const { stream_id: at, envelope } of page.entries) {
      const key = envelope.ref?.replace("task:", "") ?? "";
      if (envelope.type === "bus.task.leased") {
        expect(live.get(key)).toBeUndefined();
        live.set(key, envelope.payload.revision);
      }
      if (envelope.type === "bus.task.done") {
        finishes.set(key, [...(finishes.get(key) ?? []), { at, revision: live.get(key) }]);
      }
      const isOfTask = envelope.type.startsWith("bus.task.");
      if (isOfTask && envelope.payload.state !== "in_progress") live.delete(key);
    }
    ({ next: after, more } = page);
  }
  return finishes;
}

/** Workers on three servers drain one board while they, the servers and the relay are killed. */
export async function drainUnderFire({ workers, tasks, rounds }: Size) {
  const world = worldForTest();
  const relay = await world.relay();
  const machines = await Promise.all(
    ["home", "left", "right"].map((name) => world.machine(name).connect(relay)),
  );
  const clients = await Promise.all(machines.map((machine) => clientOf(machine, "lead")));
  const [bus] = clients;
  const plan = planOf(tasks);
  await bus.call("task.project.add", { project: "AG" });
  await bus.call("task.share", { project: "AG" });
  for (let at = 0; at < tasks; at += 1_000) {
    await bus.call("task.add-many", { project: "AG", tasks: plan.slice(at, at + 1_000) });
  }

  const reports: { what: string; key: string; token: number; index: number }[] = [];
  const reported = (kind: string) => reports.filter(({ what }) => what === kind);
  const running: ChildProcess[] = [];
  // A failover gives a lease more time, so only the board can say when it has ended.
  const wakeOnceLost = async (child: ChildProcess, { key, revision }) => {
    while (child.signalCode === null && child.exitCode === null) {
      const task = await bus.call("task.show", { key }).catch(() => undefined);
      if (task && task.revision > revision) return child.kill("SIGCONT");
      await sleep(100);
    }
  };
  const start = (index: number) => {
    const env = { ...world.env, ...machines[index % 3].env, BUS_THREAD: `w${index}` };
    const child = spawn(process.execPath, [WORKER, CLIENT, "AG@home"], {
      env,
      stdio: ["pipe", "pipe", "inherit"],
    });
    createInterface(child.stdout).on("line", (line) => {
      const report = JSON.parse(line);
      reports.push({ ...report, index });
      if (report.what === "stalling") wakeOnceLost(child, report);
    });
    running[index] = child;
  };
  const kill = async (child: ChildProcess) => child.kill("SIGKILL") && (await once(child, "close"));
  world.onClose(() => Promise.all(running.map(kill)));
  for (let index = 0; index < workers; index++) {
    await clients[index % 3].as(`w${index}`).call("join", { description: "worker" });
  }
  for (let index = 0; index < workers; index++) start(index);

  const reach = async (count: number) => {
    while ((await bus.call("task.project.list"))[0].counts.done < count) {
      expect(running.flatMap(({ exitCode }) => exitCode ?? [])).toEqual([]);
      await sleep(50);
    }
  };
  for (let round = 0; round < rounds; round++) {
    await reach(((round + 1) * tasks) / (rounds + 2));
    for (const index of [(2 * round) % workers, (2 * round + 1) % workers]) {
      // The first to stall is spared until it wakes, so at least one result comes too late.
      if (reported("stale").length === 0 && reported("stalling")[0]?.index === index) continue;
      await kill(running[index]);
      start(index);
    }
    // A server is started again by the next call to it.
    if (round % 4 < 3) await machines[round % 4].crash();
    else await relay.stop("SIGKILL").then(() => relay.start());
  }
  await reach(tasks);
  await expect.poll(() => reported("stale")).not.toEqual([]);

  const finishes = await finishesIn(bus);
  const results = new Map<string, { token: number; saw: number[] }>();
  let failures = 0;
  for (let number = 1; number <= tasks; number++) {
    const task = await bus.call("task.show", { key: `AG-${number}` });
    results.set(task.key, task.result);
    failures += task.failures;
    const blockers = plan[number - 1].blocked_by;
    // One result, from the lease that was live then, by a worker that had its blockers' results.
    const [{ at }] = finishes.get(task.key);
    expect(finishes.get(task.key)).toEqual([{ at, revision: task.result.revision }]);
    expect(blockers.filter((key) => finishes.get(key)[0].at > at)).toEqual([]);
    expect(task.result.saw).toEqual(blockers.map((key) => results.get(key).token));
  }
  const counted = ({ key, token }) => results.get(key.replace("@home", "")).token === token;
  const [accepted, stale] = ["accepted", "stale"].map(reported);
  expect(accepted.filter((report) => !counted(report))).toEqual([]);
  expect(stale.filter(counted)).toEqual([]);
  expect(accepted.length).toBeGreaterThan(0.9 * tasks);
  return { accepted: accepted.length, stale: stale.length, failures };
}
