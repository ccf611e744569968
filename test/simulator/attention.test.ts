import { expect, test } from "vitest";
import { resultOf } from "./history.ts";
import { a, b, claim, cluster, pass, send, start } from "./script.ts";
import type { Machine } from "./world/machine.ts";

const MINUTE = 60_000;
const call = async (machine: Machine, op: string, input = {}, thread: string | null = null) =>
  resultOf(await cluster.ask(machine, thread, op, input));
const listed = async (machine: Machine) =>
  (await call(machine, "attention")).items.map(({ summary }) => summary);
const events = async (machine: Machine) =>
  (await call(machine, "events", { type: "bus.attention" })).entries.map(
    ({ envelope }) => `${envelope.type.split(".")[2]} ${envelope.payload.kind}`,
  );

async function blockTask(machine: Machine) {
  await call(machine, "task.project.add", { project: "AG" });
  await call(machine, "task.add", { project: "AG", title: "secret" });
  await call(machine, "task.take", { key: "AG-1" }, "t");
  await call(machine, "task.block", { key: "AG-1", reason: "needs a key" }, "t");
  await pass(8_000);
}

test("a local item crosses as a count, and is raised once whatever restarts", async () => {
  await start({ relays: 2 });
  await blockTask(a);
  expect(await listed(b)).toEqual(["on a, 1 task is blocked"]);
  for (const victim of [a, b, cluster.active]) {
    victim.crash();
    await pass(1_000);
    victim.start();
    await pass(20_000);
  }
  await call(a, "task.move", { key: "AG-1", state: "cancelled" });
  await pass(8_000);
  for (const machine of [a, b]) {
    expect(await events(machine)).toEqual(["raised task_blocked", "cleared task_blocked"]);
  }
});

test("a store that was lost is told again, by name if the server allows it", async () => {
  await start();
  await call(a, "config.set", { key: "attentionShare", value: "true" });
  await blockTask(a);
  cluster.loseStore();
  await pass(40_000);
  const item = { summary: "on a, AG-1 is blocked", server: "a", detail: null };
  expect((await call(b, "attention")).items).toMatchObject([item]);
});

test("an offline server's mail and claim are raised at their thresholds, though its clock is off", async () => {
  await start();
  await claim(b, "t");
  await claim(a, "t", { wait: true });
  a.stepClock(-10 * MINUTE);
  await pass(10_000);
  b.crash();
  await pass(1_000);
  await send(a, "t@b");
  await pass(MINUTE);
  expect(await events(a)).toEqual([]);
  await pass(2 * MINUTE);
  expect(await events(a)).toEqual(["raised server_offline"]);
  await pass(3 * MINUTE);
  expect(await listed(a)).toContain("lock:a has a queue, and its holder t@b is offline");
  b.start();
  await pass(20_000);
  expect(await listed(a)).toEqual([]);
});

test("a relay that is down is raised unless its threshold is never", async () => {
  await start();
  await call(b, "config.set", { key: "attentionOffline", value: " Never " });
  cluster.active.crash();
  await pass(3 * MINUTE);
  expect([await events(a), await events(b)]).toEqual([["raised relay_down"], []]);
});
