import { afterAll, expect, test } from "vitest";
import { LocalServer } from "../../local-server/server.ts";
import { DAY, MINUTE } from "../../packages/base/core/duration.ts";
import { holdThread } from "../../packages/base/core/names.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";

let aheadMs = 0;
const clock = {
  ...systemClock,
  wall: () => Date.now() + aheadMs,
  steady: () => performance.now() + aheadMs,
  uptime: () => systemClock.uptime() + aheadMs,
  after: (ms: number, run: () => void) => systemClock.after(Math.min(ms, 20), run),
};
const log = { info: ignore, warn: ignore, error: console.error };
const server = new LocalServer({
  db: openDatabase(":memory:"),
  clock,
  log,
  identity: {},
  dial: ignore,
});
afterAll(() => server.close());

async function call(thread: string | null, op: string, input: object) {
  const { answer } = await server.call(op, input, { thread, program: "bus", files: null });
  expect(answer).toMatchObject({ ok: true });
}
const stateOf = (thread: string) => server.services.threads.get(thread)?.state;

test("the thread of a hold that was killed is forgotten once its claim has run out", async () => {
  const [killed, alive] = [holdThread(crypto.randomUUID()), holdThread(crypto.randomUUID())];
  await call(killed, "claim", { resource: "lock:a", reason: "x", ttl: "1m" });
  await call(alive, "claim", { resource: "lock:b", reason: "x", ttl: "4h" });
  await expect
    .poll(() => {
      aheadMs += 2 * MINUTE;
      return stateOf(killed);
    })
    .toBeUndefined();
  expect(stateOf(alive)).toBe("active");
});

test("a conversation that has been gone for 30 days is archived, unless it had a name", async () => {
  const visit = async (id: string, thread: string | null = null) => {
    const from = { program: "claude", id, cause: null, pid: 0, ppid: 0, env: {} };
    for (const event of ["start", "end"]) {
      await call(null, "hook.event", { ...from, event, inherited: { thread, hosted: false } });
    }
  };
  await visit("old");
  await visit("named", "reviewer");
  aheadMs += 29 * DAY;
  await visit("recent");
  expect(stateOf("claude-old")).toBe("active");
  aheadMs += 2 * DAY;
  await visit("new");
  expect(["claude-old", "reviewer", "claude-recent"].map(stateOf)).toEqual([
    "archived",
    "active",
    "active",
  ]);
});
