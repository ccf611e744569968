import { expect, onTestFinished, test } from "vitest";
import { LocalServer } from "../../local-server/server.ts";
import { DAY, HOUR, MINUTE } from "../../packages/base/core/duration.ts";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { ignore } from "../../packages/base/system/deferred.ts";

/** A server whose clocks move only when the test says. Its timers fire only at `ring`. */
function machine() {
  const time = { wall: Date.UTC(2030, 0, 1), uptime: HOUR, boot: "first" };
  const timers = new Set<() => void>();
  const clock = {
    ...systemClock,
    wall: () => time.wall,
    uptime: () => time.uptime,
    bootId: () => time.boot,
    after(_ms: number, run: () => void) {
      timers.add(run);
      return () => void timers.delete(run);
    },
  };
  const log = { info: ignore, warn: ignore, error: console.error };
  const options = { db: openDatabase(":memory:"), clock, log, identity: {}, dial: ignore };
  let server = new LocalServer(options);
  onTestFinished(() => server.close());
  const call = async (thread: string, op: string, input: object) => {
    const { answer, handover } = await server.call(op, input, { thread, program: "bus" });
    expect(answer.error).toBeUndefined();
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
    ring() {
      for (const run of [...timers]) if (timers.delete(run)) run();
    },
    whileStopped(change: () => void = ignore) {
      server.close();
      change();
      server = new LocalServer(options);
    },
  };
}

const STEPS = [
  [DAY, "running"],
  [-DAY, "running"],
  [DAY, "stopped"],
  [-DAY, "stopped"],
] as const;

test.each(STEPS)(
  "a step of %i ms, with the server %s, neither ends nor stretches",
  async (stepMs, state) => {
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
  },
);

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

test.each(STEPS)(
  "a step of %i ms, with the server %s, moves no wait for a task or an ack",
  async (stepMs, state) => {
    const { time, call, pass, ring, whileStopped } = machine();
    await call("a", "task.project.add", { project: "AG" });
    await call("a", "task.next", { project: "AG", wait: true, max_wait: "10m" });
    await call("a", "publish", { stream: "commands", type: "run.it" });
    const group = { stream: "commands", group: "g", ack_within: "10m" };
    await call("a", "stream.consume", group);
    const step = () => {
      time.wall += stepMs;
    };
    if (state === "stopped") whileStopped(step);
    else step();
    const ended = async () => {
      ring();
      return [
        (await call("a", "recv", {})).length,
        (await call("b", "stream.consume", group)).entries.length,
      ];
    };
    expect(await ended()).toEqual([0, 0]);
    whileStopped(() => pass(10 * MINUTE - 1));
    expect(await ended()).toEqual([0, 0]);
    pass(1);
    expect(await ended()).toEqual([1, 1]);
  },
);

test.each(["running", "rebooted"])(
  "a clock that is put right, with the server %s, leaves a pause its length and a date its date",
  async (state) => {
    const { time, call, pass, ring, whileStopped } = machine();
    time.wall += 300 * DAY;
    await call("a", "task.project.add", { project: "AG" });
    const tasks = [{ backoff: "10m" }, { delay: "10m" }, { delay: "10m" }].map((plan) => ({
      title: "t",
      ...plan,
    }));
    await call("a", "task.add-many", { project: "AG", tasks });
    await call("a", "task.edit", { key: "AG-3", delay: "2031-01-01", expected_revision: 1 });
    await call("a", "task.take", { key: "AG-1" });
    await call("a", "task.fail", { key: "AG-1", reason: "test" });
    ring();
    const wall = time.wall - 300 * DAY;
    if (state === "running") time.wall = wall;
    else whileStopped(() => Object.assign(time, { wall, uptime: 0, boot: "second" }));
    const starts = async () => {
      ring();
      const shown = await Promise.all(
        [1, 2, 3].map((n) => call("a", "task.show", { key: `AG-${n}` })),
      );
      return shown.map(({ starts }) => starts && Date.parse(starts));
    };
    expect(await starts()).toEqual([wall + 10 * MINUTE, wall + 10 * MINUTE, Date.UTC(2031, 0, 1)]);
    pass(10 * MINUTE);
    expect(await starts()).toEqual([null, null, Date.UTC(2031, 0, 1)]);
  },
);
