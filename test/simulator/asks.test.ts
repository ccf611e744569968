import { expect, test } from "vitest";
import { FLEET } from "./checks/asks.ts";
import { codeOf, resultOf } from "./history.ts";
import { a, b, cluster, pass, start } from "./script.ts";
import { Job } from "./world/job.ts";
import type { Machine } from "./world/machine.ts";

async function ask(machine: Machine, to: string, text: string) {
  const input = { to: [to], ref: "pr:o/r#7", ask: text };
  return String(resultOf(await cluster.ask(machine, "t", "question", input))[0].seq);
}

async function answer(machine: Machine, seq: string) {
  await cluster.ask(machine, "t", "ack", { ack_of: seq, answer: `to ${seq}` });
  await pass(100);
}

const rows = async (thread: string | null = null, more = {}) =>
  resultOf(await cluster.ask(cluster.machines[2], thread, "unanswered", { ...FLEET, ...more }));
const listed = async (...args: Parameters<typeof rows>) =>
  (await rows(...args)).map(({ seq }) => seq);

test("a third server lists an ask without its text, until either side closes it", async () => {
  await start({ servers: 3 });
  const [first, second] = [await ask(a, "t@b", "m1"), await ask(a, "u@c", "m2")];
  await cluster.ask(a, "t", "done", { to: ["t@b"], ref: "lock:m", evidence: "m3" });
  const unread = await cluster.ask(b, "t", "log", { unread: true });
  await cluster.finish(unread.handover.written());
  await pass(100);
  expect(await rows()).toMatchObject([
    { seq: first, from_thread: "t@a", to_addr: "t@b", ref: "pr:o/r#7", state: "read" },
    { seq: second, fields: "{}", body: null, state: "stored" },
  ]);
  expect(await listed("u", { mine: true })).toEqual([second]);
  expect(await listed(null, { minutes: 1 })).toEqual([]);
  await pass(61_000);
  expect(await listed(null, { minutes: 1 })).toEqual([first, second]);

  await answer(b, first);
  expect(await listed()).toEqual([second]);
  await answer(a, second);
  expect(await listed()).toEqual([]);
});

test("a store that is put back lists what is open now, and not what was open then", async () => {
  await start({ servers: 3 });
  const early = await ask(a, "t@b", "m1");
  await pass(100);
  const backup = cluster.nats.backUp();
  await answer(b, early);
  const late = await ask(b, "t@a", "m2");
  cluster.loseStore(backup);
  await pass(20_000);
  expect(await listed()).toEqual([late]);
});

test("a job's ask is listed, also by a new store, until it is answered", async () => {
  await start({ servers: 3 });
  const job = new Job(cluster);
  await pass(500);
  const seq = await ask(job, "t@b", "m1");
  job.crash();
  expect(await listed()).toEqual([seq]);
  await pass(60_000);
  cluster.loseStore();
  await pass(40_000);
  expect(await listed()).toEqual([seq]);
  await answer(b, seq);
  expect(await listed()).toEqual([]);
});

test("without the relay there is no list", async () => {
  await start();
  cluster.active.crash();
  expect(codeOf(await cluster.ask(a, null, "unanswered", FLEET))).toBe("unavailable");
});
