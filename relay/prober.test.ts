import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { systemClock } from "../packages/base/system/index.ts";
import { Prober } from "./prober.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Probes a relay that is paused for `ms` from now, and notes when the standby loads and decides. */
async function duringPause(ms: number) {
  const start = Date.now();
  const resumed = new Promise((resolve) => setTimeout(resolve, ms, "active"));
  const prober = new Prober({ probe: () => resumed }, systemClock, () => {});
  const seen = {};
  prober.silence().then(async () => {
    seen.loadsAt = Date.now() - start;
    seen.isVacant = await prober.isVacant();
    seen.decidesAt = Date.now() - start;
  });
  await vi.advanceTimersByTimeAsync(2_000);
  prober.stop();
  return seen;
}

test.each([
  [250, {}],
  [650, { loadsAt: 300, isVacant: false, decidesAt: 650 }],
  [5_000, { loadsAt: 300, isVacant: true, decidesAt: 700 }],
])("an active relay that pauses for %i ms", async (ms, expected) => {
  expect(await duringPause(ms)).toEqual(expected);
});

test("a probe that cannot be sent fails the wait", async () => {
  const prober = new Prober({ probe: () => Promise.reject(new Error("closed")) }, systemClock);
  await expect(prober.silence()).rejects.toThrow("closed");
  await expect(prober.silence()).rejects.toThrow("closed");
  prober.stop();
});
