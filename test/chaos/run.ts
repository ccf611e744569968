import { setTimeout as sleep } from "node:timers/promises";
import type { Deployment } from "./deployment.ts";
import { Dice } from "./dice.ts";
import { FAULTS, type Strike } from "./faults.ts";
import { now } from "./history.ts";
import { Workload } from "./workload.ts";

const ROUND_SIZES = [1, 3, 4, 5, 6, 7, 8];
const STAGGER_MS = 1_200;
/** Some faults outlast a server's 6 s of patience, and most do not. */
const LENGTHS_MS = [100, 200, 400, 400, 800, 800, 1_500, 1_500, 2_500, 2_500, 4_000, 7_000];
const PATIENCE_MS = 120_000;

export interface Plan {
  seed: string;
  operations: number;
  faults: number;
  /** Names from `FAULTS`. */
  kinds: string[];
  progress(line: string): void;
}

/**
 * Runs rounds until the plan is met. A round is a share of the operations, then some faults that
 * overlap, then a wait until every server is served again. The clients never pause.
 */
export async function runChaos(deployment: Deployment, plan: Plan) {
  const dice = new Dice(plan.seed);
  const workload = new Workload(deployment.servers, plan.seed);
  const { recorder } = workload;
  // Every kind comes once before any comes by its weight.
  const untried = [...plan.kinds];
  const weighted = plan.kinds.flatMap((name) => Array(FAULTS[name].weight).fill(name));
  const began = now();
  let faults = 0;
  let done = 0;
  await workload.start();

  for (let healthy = true; healthy; ) {
    const patience = AbortSignal.timeout(PATIENCE_MS);
    const share = (plan.operations * (faults + 1)) / (plan.faults + 1);
    while (recorder.answered < share && !(patience.aborted && recorder.answered === done)) {
      done = recorder.answered;
      await sleep(100);
    }
    if (faults === plan.faults) break;

    const round = new Map<unknown, Strike & { name: string; delay: number; ms: number }>();
    const size = Math.min(dice.pick(ROUND_SIZES), plan.faults - faults);
    for (let tries = 0; round.size < size && tries < 2 * size; tries++) {
      const name = dice.pick(untried.length > 0 ? untried : weighted);
      const strike = await FAULTS[name].aim(deployment, dice);
      if (round.has(strike.subject)) continue;
      if (untried.length > 0) untried.splice(untried.indexOf(name), 1);
      const timing = { delay: dice.below(STAGGER_MS), ms: dice.pick(LENGTHS_MS) };
      round.set(strike.subject, { ...strike, name, ...timing });
      faults++;
    }
    const start = now();
    const repairs = [...round.values()].map(({ delay, ms, run }) => sleep(delay, ms).then(run));
    // A process that never comes back leaves its servers unserved.
    await Promise.race([Promise.all(repairs), sleep(PATIENCE_MS, undefined, { ref: false })]);
    const repaired = now();
    healthy = await deployment.serves(PATIENCE_MS);
    const end = now();
    // A second node may fail only once the first has caught up: NATS promises no more.
    if (healthy && round.has(deployment.cluster)) await deployment.cluster.settled();

    const names = [...round.values()].map(({ name, target }) => `${name} (${target})`).join("; ");
    for (const { name, target } of round.values()) {
      const replacesStore = FAULTS[name].replacesStore ?? false;
      recorder.history.push({ type: "fault", name, target, start, end, replacesStore });
    }
    if (!healthy)
      recorder.history.push({
        type: "stall",
        guarantee: "In turn",
        what: `no service after: ${names}`,
      });
    const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
    deployment.log("faults", `${JSON.stringify({ start, repaired, end, names })}\n`);
    plan.progress(
      `${seconds(now() - began)}, ${recorder.answered} operations, ${faults} faults: ${names}; ` +
        `served ${seconds(end - repaired)} after the repair`,
    );
  }
  await workload.finish(PATIENCE_MS / 2);
  return recorder;
}
