import { readFileSync } from "node:fs";
import { setTimeout as pause } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Client } from "../../packages/interfaces/client/public.ts";
import { clientOf } from "../api/support.ts";
import { worldForTest } from "../support/lifetime.ts";

const TASKS = 100_000;
const AT_ONCE = 2_000;
const AG = { project: "AG" };

const peakMegabytes = (pid: number | undefined) =>
  Math.round(
    Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024,
  );

/** Runs `work` while each client takes and releases a local claim, and prints the longest that one took. */
async function beside<T>(clients: Client[], what: string, work: () => Promise<T>) {
  let [isOver, longestMs, calls] = [false, 0, 0];
  const probes = clients.map(async (client) => {
    for (; !isOver; calls++) {
      const start = performance.now();
      await client.call("claim", { resource: "lock:probe", reason: "probe", local: true });
      longestMs = Math.max(longestMs, performance.now() - start);
      await pause(10);
    }
  });
  const start = performance.now();
  const result = await work().finally(() => {
    isOver = true;
  });
  const tookMs = performance.now() - start;
  await Promise.all(probes);
  console.log(
    `${what}: ${tookMs.toFixed()} ms; ${calls} other calls, the longest ${longestMs.toFixed()} ms`,
  );
  expect(longestMs, `other calls during ${what}`).toBeLessThan(tookMs / 4);
  return result;
}

test("a project of 100,000 open tasks is shared, healed and unshared, while other calls go on", async () => {
  const world = worldForTest();
  const relay = await world.relay();
  const machines = [world.machine("a"), world.machine("b")];
  await Promise.all(machines.map((machine) => machine.connect(relay)));
  const clients = await Promise.all(machines.map((machine) => clientOf(machine, "t")));
  const [a, b] = clients;
  await a.call("task.project.add", AG);
  for (let first = 0; first < TASKS; first += AT_ONCE) {
    const tasks = Array.from({ length: AT_ONCE }, (_, at) => ({
      title: `resize image ${first + at}`,
      payload: { url: `https://images.example/${first + at}.png` },
      unique_key: `image-${first + at}`,
    }));
    await a.call("task.add-many", { ...AG, tasks });
  }
  const whole = { counts: { ready: TASKS } };

  await beside(clients, "share", async () => {
    expect(await a.call("task.share", AG)).toMatchObject(whole);
    expect(await b.call("task.project.list")).toMatchObject([whole]);
  });
  console.log(`peak MB of the relay: ${peakMegabytes(relay.child?.pid)}`);

  await relay.stop();
  expect(await relay.admin("restore")).toMatchObject({ code: 0 });
  await relay.start();
  await beside(clients, "healing", async () => {
    const add = () =>
      b.call("task.add", { ...AG, title: "last", backlog: true, unique_key: "last" });
    await expect
      .poll(add, { timeout: 200_000, interval: 500 })
      .toMatchObject({ key: `AG-${TASKS + 1}@a` });
    for (const client of clients)
      expect(await client.call("task.project.list")).toMatchObject([whole]);
  });

  await beside(clients, "unshare", async () => {
    expect(await b.call("task.unshare", AG)).toMatchObject(whole);
  });
  const pids = await Promise.all(machines.map((machine) => machine.pid()));
  console.log(`peak MB of the servers: ${pids.map(peakMegabytes)}`);
}, 600_000);
