import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../simulator/world/random.ts";
import { BoardWorkload } from "./board-workload.ts";
import type { Recorder } from "./client.ts";
import type { Deployment } from "./deployment.ts";
import { FAULTS, type Strike } from "./faults.ts";
import { now } from "./history.ts";
import { readHistories } from "./readings.ts";
import { RoleWorkload } from "./role-workload.ts";
import { Workload } from "./workload.ts";

const ROUND_SIZES = [1, 3, 4, 5, 6, 7, 8];
const STAGGER_MS = 1_200;
/** Some faults outlast a server's 6 s of patience, and most do not. */
const LENGTHS_MS = [100, 200, 400, 400, 800, 800, 1_500, 1_500, 2_500, 2_500, 4_000, 7_000];
const PATIENCE_MS = 120_000;

export interface Plan {
  seed: number;
  operations: number;
  faults: number;
  /** Names from `FAULTS`. */
  kinds: string[];
  /** Ends the run after the round that is under way, whether or not the plan is met. */
  signal?: AbortSignal;
  progress(line: string): void;
}

/**
 * Runs rounds until the plan is met. A round is a share of the operations, then some faults that
 * overlap, then a wait until every server is served again. The clients never pause.
 */
export async function runChaos(deployment: Deployment, plan: Plan) {
  const random = new Random(plan.seed);
  const workload = new Workload(deployment.servers, plan.seed);
  const { recorder } = workload;
  const board = new BoardWorkload(deployment.servers, recorder, plan.seed);
  const roles = new RoleWorkload(deployment.servers, recorder, plan.seed);
  const nextRound = roundsOf(deployment, plan.kinds, random);
  const stalled = (what: string) =>
    recorder.history.push({ type: "stall", guarantee: "In turn", what });
  const began = now();
  let faults = 0;
  await board.start();
  await workload.start();
  roles.start();

  const shareAfter = (faults: number) => (plan.operations * (faults + 1)) / (plan.faults + 1);
  for (let healthy = true; healthy && !plan.signal?.aborted; ) {
    workload.quota = shareAfter(faults + Math.max(...ROUND_SIZES));
    healthy = await reaches(recorder, shareAfter(faults));
    if (!healthy) stalled("no call was answered, though every fault was repaired");
    if (!healthy || faults === plan.faults) break;

    const round = await nextRound(Math.min(random.pick(ROUND_SIZES), plan.faults - faults));
    faults += round.length;
    const start = now();
    const struck = round.map(() => ({ start, end: Infinity }));
    const repairs = round.map(async ({ delay, ms, run }, index) => {
      await sleep(delay);
      struck[index].start = now();
      const what = await run(ms);
      struck[index].end = now();
      if (typeof what !== "string") return;
      recorder.history.push({ type: "stall", guarantee: "One name, one home", what });
    });
    // A process that never comes back leaves its servers unserved.
    await Promise.race([Promise.all(repairs), sleep(PATIENCE_MS, undefined, { ref: false })]);
    const repaired = now();
    healthy = await deployment.serves(PATIENCE_MS);
    const end = now();
    // A second node may fail only once the first has caught up: NATS promises no more.
    if (healthy && round.some(({ subject }) => subject === deployment.cluster)) {
      await deployment.cluster.settled();
    }

    for (const [index, { name, target }] of round.entries()) {
      const { replacesStore = false, displaces } = FAULTS[name];
      const times = { start, end, struck: struck[index] };
      recorder.history.push({ type: "fault", name, target, ...times, replacesStore, displaces });
    }
    const names = round.map(({ name, target }) => `${name} (${target})`).join("; ");
    if (!healthy) stalled(`no service after: ${names}`);
    plan.progress(
      `${seconds(now() - began)}, ${recorder.answered} operations, ${faults} faults: ${names}; ` +
        `served ${seconds(end - repaired)} after the repair`,
    );
  }
  await Promise.all([workload, board, roles].map((work) => work.finish(PATIENCE_MS / 2)));
  recorder.history.push(...(await readHistories(deployment.servers)));
  return recorder;
}

/** Chooses up to `size` faults at a time. Every kind comes once before any comes by its weight. */
function roundsOf(deployment: Deployment, kinds: string[], random: Random) {
  const untried = [...kinds];
  const weighted = kinds.flatMap((name) => Array(FAULTS[name].weight).fill(name));
  return async (size: number) => {
    const round: (Strike & { name: string; delay: number; ms: number })[] = [];
    for (let tries = 0; round.length < size && tries < 2 * size; tries++) {
      const name = random.pick(untried.length > 0 ? untried : weighted);
      const strike = await FAULTS[name].aim(deployment, random);
      if (round.some(({ subject }) => subject === strike.subject)) continue;
      const together = [name, ...round.map((one) => one.name)].map((one) => FAULTS[one]);
      if (together.some((one) => one.needsStore) && together.some((one) => one.replacesStore))
        continue;
      if (untried.length > 0) untried.splice(untried.indexOf(name), 1);
      round.push({ ...strike, name, delay: random.below(STAGGER_MS), ms: random.pick(LENGTHS_MS) });
    }
    return round;
  };
}

/** False if the calls stop being answered before there are `operations` of them. */
async function reaches(recorder: Recorder, operations: number) {
  for (let movedAt = now(); recorder.answered < operations; ) {
    const before = recorder.answered;
    await sleep(50);
    if (recorder.answered > before) movedAt = now();
    else if (now() - movedAt > PATIENCE_MS) return false;
  }
  return true;
}

const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
