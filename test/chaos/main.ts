import { spawnSync } from "node:child_process";
import { randomInt } from "node:crypto";
import { createWriteStream, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { parseArgs } from "node:util";
import { z } from "zod";
import { OWN_MOUNTS } from "../support/disk.ts";
import { check } from "./check/check.ts";
import { Deployment } from "./deployment.ts";
import { FAULTS } from "./faults.ts";
import { groupBy } from "./history.ts";
import { measureRecovery } from "./recovery.ts";
import { runChaos } from "./run.ts";

const count = z.coerce.number().int().min(0);
const settings = z.object({
  operations: count.default(1_000_000),
  faults: count.default(500),
  minutes: count.optional(),
  trials: count.default(3),
  seed: count.default(randomInt(1e9)),
  only: z.string().default(""),
});
const options = Object.fromEntries(Object.keys(settings.shape).map((n) => [n, { type: "string" }]));
const { operations, faults, minutes, trials, seed, only } = settings.parse(
  parseArgs({ options }).values,
);
const kinds = Object.keys(FAULTS).filter((name) => new RegExp(only).test(name));
if (kinds.length === 0) throw new Error(`--only must match: ${Object.keys(FAULTS).join(", ")}`);

const disks = kinds.some((name) => FAULTS[name].needsDisks);
if (disks && !process.env.BUS_CHAOS_MOUNTS) {
  const [program, ...args] = [...OWN_MOUNTS, process.execPath, ...process.execArgv];
  const env = { ...process.env, BUS_CHAOS_MOUNTS: "1" };
  const again = spawnSync(program, [...args, ...process.argv.slice(1)], { env, stdio: "inherit" });
  if (again.error) console.error("A full disk needs Linux's unshare. Try --only '^(?!fill)'");
  process.exit(again.status ?? 1);
}

const logs = mkdtempSync(join(tmpdir(), "bus-chaos-"));
console.log(`seed ${seed}; logs in ${logs}`);
const deployment = new Deployment({ servers: 4, disks, logs });
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => deployment.close().finally(() => process.exit(1)));
}
let passed = false;
try {
  await deployment.start();
  passed = (await checkGuarantees()) && (await checkRecovery());
} finally {
  await deployment.close();
}
if (passed) rmSync(logs, { recursive: true });
process.exit(passed ? 0 : 1);

async function checkGuarantees() {
  const signal = minutes === undefined ? undefined : AbortSignal.timeout(minutes * 60_000);
  const plan = { seed, operations, faults, kinds, signal, progress: console.log };
  const { history, answered, failed } = await runChaos(deployment, plan);
  const violations = check(history);
  console.log();
  const tally = groupBy(history, (entry) =>
    entry.type === "fault"
      ? `fault: ${entry.name}`
      : [entry.type, entry.verb, entry.result ?? entry.news].filter(Boolean).join(" "),
  );
  for (const name of [...tally.keys()].sort()) {
    console.log(`${String(tally.get(name)?.length).padStart(9)}  ${name}`);
  }
  for (const [guarantee, found] of groupBy(violations, (violation) => violation.guarantee)) {
    console.log(`\n${guarantee}: broken ${found.length} times. The first: ${found[0].what}`);
    for (const entry of found[0].evidence) console.log(`  ${JSON.stringify(entry)}`);
  }
  const struck = history.filter(({ type }) => type === "fault").length;
  console.log(
    `\n${violations.length} violations in ${answered} operations and ${struck} faults ` +
      `(${failed} more calls met a fault)`,
  );
  if (violations.length === 0) return true;
  for (const [name, entries] of Object.entries({ history, violations })) {
    const lines = entries.map((entry) => `${JSON.stringify(entry)}\n`);
    await pipeline(lines, createWriteStream(join(logs, `${name}.jsonl`)));
  }
  console.log(`The history is in ${logs}`);
  return false;
}

async function checkRecovery() {
  let met = true;
  const seconds = (times: number[]) => times.map((ms) => (ms / 1000).toFixed(2)).join(", ");
  for await (const { name, targetMs, measured } of measureRecovery(deployment, trials)) {
    const added = measured.map(({ backMs, electionMs }) => backMs - electionMs);
    const inTime = Math.max(...added) <= targetMs;
    met &&= inTime;
    console.log(`${name}: back after ${seconds(measured.map(({ backMs }) => backMs))} s`);
    console.log(
      `  beyond NATS's own outage: ${seconds(added)} s (${inTime ? "within" : "OVER"} ${targetMs / 1000} s)`,
    );
    console.log(`  calls that failed: ${measured.map(({ failed }) => failed).join(", ")}`);
  }
  return met;
}
