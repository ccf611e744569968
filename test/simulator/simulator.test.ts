import { spawn } from "node:child_process";
import { expect, test } from "vitest";
import { finished, ROOT } from "../support/world.ts";
import { simulate } from "./run.ts";

const SEEDS = 300;

// In a process of its own, since the test runner's way of loading modules slows it down.
test(`every guarantee holds in ${SEEDS} seeded runs`, { timeout: 900_000 }, async () => {
  const args = ["--import", "tsx", "test/simulator/main.ts", "--seeds", `${SEEDS}`, "--jobs", "1"];
  const { code, stdout, stderr } = await finished(spawn(process.execPath, args, { cwd: ROOT }));
  const [, seeds, faults] = /^(\d+) seeds, \d+ calls, (\d+) faults, 0 failed/m.exec(stdout) ?? [];
  expect([code, Number(seeds)], stdout + stderr).toEqual([0, SEEDS]);
  expect(Number(faults)).toBeGreaterThan(SEEDS * 5);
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
