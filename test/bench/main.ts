import { randomInt } from "node:crypto";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { constants } from "node:os";
import { parseArgs } from "node:util";
import { z } from "zod";
import { messageOf } from "../../packages/base/core/errors.ts";
import { Bench, CACHE, progress } from "./frame/bench.ts";
import { compare, type Result } from "./frame/compare.ts";
import { type Suite, withinTime } from "./frame/suite.ts";
import { table } from "./frame/table.ts";

const USAGE = "npm run bench -- [--json] [--only SUBSTRING] [--seed N] [--rounds N] [--quick]";

function readOptions() {
  const { values } = parseArgs({
    options: {
      json: { type: "boolean", default: false },
      quick: { type: "boolean", default: false },
      only: { type: "string", default: "" },
      seed: { type: "string", default: String(randomInt(2 ** 31)) },
      rounds: { type: "string" },
    },
  });
  const digits = z.string().regex(/^\d+$/, "expected a whole number").transform(Number);
  const numbers = z
    .object({ seed: digits.pipe(z.int()), rounds: digits.pipe(z.int().min(1).max(100)).optional() })
    .safeParse(values);
  if (!numbers.success) throw new Error(`${z.prettifyError(numbers.error)}\nUsage: ${USAGE}`);
  const { seed, rounds = values.quick ? 3 : 7 } = numbers.data;
  return { ...values, seed, rounds, sampleMs: values.quick ? 250 : 1000 };
}

async function loadSuites(only: string): Promise<Suite[]> {
  const folder = new URL("rows/", import.meta.url);
  const files = existsSync(folder) ? readdirSync(folder).filter((f) => f.endsWith(".ts")) : [];
  const suites: Suite[] = [];
  for (const file of files.sort()) {
    const module: { default?: Suite | Suite[] } = await import(new URL(file, folder).href);
    if (!module.default) throw new Error(`test/bench/rows/${file} has no default export`);
    suites.push(...[module.default].flat());
  }
  const wanted = (row: { name: string }) => row.name.toLowerCase().includes(only.toLowerCase());
  const chosen = suites
    .map((suite) => ({ ...suite, rows: suite.rows.filter(wanted) }))
    .filter((suite) => suite.rows.length > 0);
  if (chosen.length > 0) return chosen;
  const names = suites.flatMap((suite) => suite.rows.map((row) => `\n  ${row.name}`));
  throw new Error(`No row matches "${only}". The rows are:${names.join("") || " none"}`);
}

let running: Bench | undefined;
let leaving = false;
/** Prints what has been measured, also when the run is cut short. */
let report = () => {};

async function leave(code: number): Promise<void> {
  if (leaving) return;
  leaving = true;
  report();
  await running?.stop();
  process.stdout.write("", () => process.exit(code));
}

function fail(error: unknown): Promise<void> {
  if (!leaving) progress(`bench: ${messageOf(error)}`);
  return leave(1);
}

/** A missed target is a result. Only a suite that could not be measured makes the run fail. */
async function main(): Promise<number> {
  const options = readOptions();
  const suites = await loadSuites(options.only);
  // The usual temporary folder is often in memory, where a sync is free.
  mkdirSync(CACHE, { recursive: true });
  process.env.TMPDIR = CACHE;
  progress(`seed ${options.seed}; ${options.rounds} rounds of ${options.sampleMs} ms a side`);
  const results: Result[] = [];
  report = () => console.log(options.json ? JSON.stringify(results, null, 2) : table(results));
  let code = 0;
  for (const { start, rows, limitMs } of suites) {
    const bench = new Bench(options.seed, options.quick);
    running = bench;
    try {
      const sidesOf = await withinTime("starting", limitMs, start(bench));
      for (const row of rows) {
        progress(`${row.name}…`);
        const sides = await withinTime(`preparing ${row.name}`, limitMs, sidesOf(row.name));
        results.push(await compare(row, sides, { ...options, limitMs }));
      }
    } catch (error) {
      const missing = rows.filter((row) => !results.some(({ name }) => name === row.name));
      if (!leaving) progress(`Not measured: ${missing.map((row) => row.name).join("; ")}`);
      if (!leaving) progress(`  ${messageOf(error)}`);
      code = 1;
    }
    await bench.stop();
    if (leaving) return code;
  }
  return code;
}

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => leave(128 + constants.signals[signal]));
}
process.on("uncaughtException", fail);
await main().then(leave, fail);
