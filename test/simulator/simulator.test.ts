import { expect, test } from "vitest";
import { simulate } from "./run.ts";

const SEEDS = 300;

test(`every guarantee holds in ${SEEDS} seeded runs`, { timeout: 300_000 }, async () => {
  let faults = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const report = await simulate(seed);
    expect(report.violations, `npm run simulate -- --seed ${seed}`).toEqual([]);
    faults += report.faults;
    // A run never yields to the event loop, which the test runner needs now and then.
    await new Promise(setImmediate);
  }
  expect(faults).toBeGreaterThan(SEEDS * 5);
});

test("a seed replays, line for line", async () => {
  const story = async (seed: number) => {
    const lines: string[] = [];
    await simulate(seed, (line) => lines.push(line));
    return lines;
  };
  const [first, other, again] = [await story(7), await story(8), await story(7)];
  expect(first.length).toBeGreaterThan(100);
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
});
