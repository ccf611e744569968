import { expect, onTestFinished, test } from "vitest";
import { LocalServer } from "../../local-server/server.ts";
import { DAY, HOUR, MINUTE } from "../../packages/core/duration.ts";
import { systemClock } from "../../packages/system/clock.ts";
import { ignore } from "../../packages/system/deferred.ts";
import { openDatabase } from "../../packages/system/sqlite.ts";

/** A server whose clocks move only when the test says. No timer fires. */
function machine() {
  const time = { wall: Date.UTC(2030, 0, 1), uptime: HOUR, boot: "first" };
  const clock = {
    ...systemClock,
    wall: () => time.wall,
    uptime: () => time.uptime,
    bootId: () => time.boot,
    after: () => ignore,
  };
  const log = { info: ignore, warn: ignore, error: console.error };
  const options = { db: openDatabase(":memory:"), clock, log, identity: {}, dial: ignore };
  let server = new LocalServer(options);
  onTestFinished(() => server.close());
  const call = async (thread: string, op: string, input: object) => {
    const { answer, handover } = await server.call(op, input, { thread, program: "bus" });
    await handover?.written();
    return answer.result;
  };
  return {
    time,
    call,
    claim: (thread: string, more = {}) =>
      call(thread, "claim", { resource: "lock:x", reason: "r", ttl: "30m", ...more }),
    /** The steady clock stands still, as it does in a sleep. */
    pass(ms: number) {
      time.wall += ms;
      time.uptime += ms;
    },
    whileStopped(change: () => void = ignore) {
      server.close();
      change();
      server = new LocalServer(options);
    },
  };
}

test.each([
  [DAY, "running"],
  [-DAY, "running"],
  [DAY, "stopped"],
  [-DAY, "stopped"],
])("a step of %i ms, with the server %s, neither ends nor stretches", async (stepMs, state) => {
  const { time, call, claim, pass, whileStopped } = machine();
  await claim("a");
  await claim("b", { wait: true, max_wait: "20m" });
  await claim("c", { wait: true });
  const step = () => {
    pass(10 * MINUTE);
    time.wall += stepMs;
  };
  if (state === "stopped") whileStopped(step);
  else step();

  const lease = async () => (await call("z", "lease", { resource: "lock:x" })).claim;
  const held = await lease();
  expect(held).toMatchObject({ holder_thread: "a", waiters: [{ thread: "b" }, { thread: "c" }] });
  expect(Date.parse(held.expires) - time.wall).toBe(20 * MINUTE);
  // The step is counted once.
  whileStopped(() => pass(20 * MINUTE - 1));
  expect(await lease()).toMatchObject({ holder_thread: "a", waiters: [{ thread: "c" }] });
  pass(1);
  expect(await lease()).toMatchObject({ holder_thread: "c" });
});

test.each([DAY, -DAY])("a task's lease keeps its time through a step of %i ms", async (stepMs) => {
  const { time, call, pass } = machine();
  await call("a", "task.project.add", { project: "AG" });
  await call("a", "task.add-many", { project: "AG", tasks: [{ title: "1" }, { title: "2" }] });
  await call("a", "task.next", { project: "AG", ttl: "10m" });
  time.wall += stepMs;
  await call("b", "task.next", { project: "AG", ttl: "10m" });
  const states = async () =>
    (await call("z", "task.list", { project: "AG" })).tasks.map(({ state }) => state);
  pass(10 * MINUTE - 1);
  expect(await states()).toEqual(["in_progress", "in_progress"]);
  pass(1);
  expect(await states()).not.toContain("in_progress");
});

test("across a reboot the wall clock counts, and a claim has at most its ttl left", async () => {
  const { time, claim, pass, whileStopped } = machine();
  const reboot = (offMs: number) =>
    whileStopped(() =>
      Object.assign(time, { wall: time.wall + offMs, uptime: 0, boot: `${offMs}` }),
    );
  await claim("a");
  reboot(29 * MINUTE);
  expect((await claim("b")).result).toBe("busy");
  pass(MINUTE);
  expect((await claim("b")).result).toBe("held");
  reboot(-DAY);
  expect((await claim("a")).result).toBe("busy");
  pass(30 * MINUTE);
  expect((await claim("a")).result).toBe("held");
});
