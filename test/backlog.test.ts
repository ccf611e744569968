import { afterEach, beforeEach, expect, test } from "vitest";
import { InProcess } from "./events/in-process.ts";

const COUNT = 2_500;

let home: InProcess;
beforeEach(async () => {
  home = new InProcess();
  await home.bus.call("thread.add", { thread: "b" });
  const note = () => home.bus.as("a").call("note", { to: "b", body: "hello" });
  await Promise.all(Array.from({ length: COUNT }, note));
});
afterEach(() => home.close());

const count = (where: string) =>
  home.db.prepare(`SELECT count(*) FROM messages WHERE ${where}`).pluck().get();

test("other calls are answered while an archived thread's mail fails, and a restart finishes that", async () => {
  await home.bus.call("thread.archive", { thread: "b" });
  await home.bus.as("c").call("claim", { resource: "lock:x", reason: "test" });
  expect(count("failed_at IS NOT NULL")).toBeLessThan(COUNT / 2);
  home.restart();
  await expect.poll(() => count("failed_at IS NOT NULL")).toBe(COUNT);
  expect(count("recipient = 'a' AND body LIKE 'UNDELIVERED%'")).toBe(COUNT);
  expect((await home.bus.call("snapshot")).counts.dead_letters).toBe(COUNT);
});

test("a thread that comes back meanwhile gets what has not failed", async () => {
  await home.bus.call("thread.archive", { thread: "b" });
  await home.bus.call("thread.add", { thread: "b" });
  let received = 0;
  for (let i = 0; i < 3; i++) received += (await home.bus.as("b").call("recv")).length;
  expect(received).toBeGreaterThan(0);
  expect(received + count("failed_at IS NOT NULL")).toBe(COUNT);
});

test("a long backlog is marked as read over several commits", async () => {
  const b = home.bus.as("b");
  for (let i = 0; i < 3; i++) await b.call("recv");
  await b.call("claims");
  expect(count("read_at IS NOT NULL")).toBeLessThan(COUNT);
  await expect.poll(() => count("read_at IS NOT NULL")).toBe(COUNT);
});
