import { expect, onTestFinished, test } from "vitest";
import { LIMITS } from "../../packages/base/core/limits.ts";
import { InProcess } from "../events/in-process.ts";

const times = (count: number, run: (i: number) => Promise<unknown>) =>
  Promise.all(Array.from({ length: count }, (_, i) => run(i)));

function serve() {
  const server = new InProcess();
  onTestFinished(() => server.close());
  const claim = (thread: string, resource: string, more = {}) =>
    server.bus.as(thread).call("claim", { resource, reason: "r", ...more });
  return { bus: server.bus, claim };
}

test("claims lists at most 10,000, live ones first, and says what it left out", async () => {
  const { bus, claim } = serve();
  for (const resource of ["lock:old", "lock:new"]) {
    await claim("a", resource);
    await bus.as("a").call("release", { resource });
  }
  await times(LIMITS.listRows - 1, (i) => claim("a", `lock:${i}`));
  const full = await bus.request("claims", {});
  expect(full.result).toHaveLength(LIMITS.listRows);
  expect(full.result.at(-1)).toMatchObject({ key: "lock:new", state: "released" });
  expect(full.notes).toEqual([expect.stringContaining("more claims have ended")]);

  await times(3, (i) => claim("a", `lock:more${i}`));
  const over = await bus.request("claims", {});
  expect(over.result.filter(({ state }) => state === "held")).toHaveLength(LIMITS.listRows);
  expect(over.notes).toEqual([expect.stringContaining("2 more claims are held")]);
  expect((await bus.call("snapshot", {})).claims).toHaveLength(LIMITS.listRows);
});

test("waiters who wait behind many claims are not listed under each without end", async () => {
  const { bus, claim } = serve();
  await times(200, (i) => claim("a", `pr:acme/repo${i}#7`));
  await times(200, (i) => claim(`w${i}`, "pr:7", { wait: true }));
  const { result, notes } = await bus.request("claims", {});
  const lengths = result.map(({ waiters }) => waiters.length);
  expect(lengths).toEqual([...Array(50).fill(200), ...Array(150).fill(1)]);
  expect(notes).toEqual([expect.stringContaining("cut short")]);
  const { claim: whole } = await bus.call("lease", { resource: "pr:acme/repo199#7" });
  expect(whole.waiters).toHaveLength(200);
});
