import { fork } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { type Report, simulate } from "./run.ts";

// npm run simulate [-- --seeds N --from SEED --jobs N], or -- --seed SEED to replay one and tell its story.

const SHOWN_PER_GUARANTEE = 5;
const PROGRESS_EVERY = 5_000;

const option = { type: "string" } as const;
const { values } = parseArgs({
  options: { seed: option, seeds: option, from: option, jobs: option },
});

function whole(name: keyof typeof values, usual: number) {
  const text = values[name] ?? String(usual);
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  console.error(`--${name} takes a whole number from 1 up`);
  process.exit(2);
}

const [from, seeds] = [whole("from", 1), whole("seeds", 100_000)];
const jobs = Math.min(seeds, whole("jobs", availableParallelism()));

async function replay(seed: number) {
  const { violations } = await simulate(seed, console.log);
  for (const { guarantee, detail } of violations) console.log(`${guarantee}: ${detail}`);
  return violations.length === 0;
}

/** Each job takes every `jobs`th seed. */
async function work(first: number) {
  for (let seed = first; seed < from + seeds; seed += jobs) {
    const report = await simulate(seed);
    await new Promise((resolve) => process.send?.({ seed, ...report }, resolve));
  }
  return true;
}

async function supervise() {
  const totals = { seeds: 0, calls: 0, faults: 0, failed: 0 };
  const breaches = new Map<string, number>();
  const summary = () =>
    `${totals.seeds} seeds, ${totals.calls} calls, ${totals.faults} faults, ` +
    `${totals.failed} failed, ${process.uptime().toFixed()} s`;
  const take = ({ seed, violations, calls, faults }: Report & { seed: number }) => {
    totals.calls += calls;
    totals.faults += faults;
    if (violations.length > 0) totals.failed++;
    for (const { guarantee, detail } of violations) {
      const count = (breaches.get(guarantee) ?? 0) + 1;
      breaches.set(guarantee, count);
      if (count <= SHOWN_PER_GUARANTEE) console.log(`seed ${seed}: ${guarantee}: ${detail}`);
    }
    if (++totals.seeds % PROGRESS_EVERY === 0 && totals.seeds < seeds) console.log(summary());
  };
  const exits = Array.from({ length: jobs }, (_, job) => {
    const env = { ...process.env, FIRST_SEED: String(from + job) };
    const child = fork(fileURLToPath(import.meta.url), process.argv.slice(2), { env });
    return once(child.on("message", take), "close");
  });
  await Promise.all(exits);
  for (const [guarantee, count] of breaches) console.log(`${guarantee}: broken in ${count} seeds`);
  console.log(summary());
  if (totals.failed > 0) console.log("Replay one with: npm run simulate -- --seed SEED");
  return totals.failed === 0 && totals.seeds === seeds;
}

const first = process.env.FIRST_SEED;
const passed = await (values.seed
  ? replay(whole("seed", 1))
  : first
    ? work(Number(first))
    : supervise());
process.exitCode = passed ? 0 : 1;
