import { messageOf } from "../../../packages/base/core/errors.ts";
import { median } from "../measure/statistics.ts";
import { type Row, type Sample, type Side, type Sides, withinTime } from "./suite.ts";

export interface Summary {
  name: string;
  role: "ours" | "baseline" | "beside";
  median: number;
  min: number;
  max: number;
  p99?: number;
}

export interface Result {
  name: string;
  ours: number;
  baseline: number;
  unit: string;
  ratio: number;
  target: number;
  met: boolean;
  better: "higher" | "lower";
  baselineName: string;
  seed: number;
  sides: Summary[];
}

interface Plan {
  seed: number;
  rounds: number;
  sampleMs: number;
  limitMs: number;
}

export async function compare(row: Row, sides: Sides, usual: Plan): Promise<Result> {
  const plan = row.brief
    ? { ...usual, rounds: 2 * usual.rounds, sampleMs: usual.sampleMs / 4 }
    : usual;
  const entrant = (role: Summary["role"]) => (side: Side) => ({ side, role, samples: [] });
  const entrants: { side: Side; role: Summary["role"]; samples: Sample[] }[] = [
    entrant("ours")(sides.ours),
    ...sides.baselines.map(entrant("baseline")),
    ...(sides.beside ?? []).map(entrant("beside")),
  ];
  for (let round = 0; round < (row.warmUps ?? 1); round++) {
    for (const { side } of entrants) await sample(side, plan);
  }
  for (let round = 0; round < plan.rounds; round++) {
    // Machines drift, so the sides take turns at going first.
    const first = round % entrants.length;
    for (const { side, samples } of [...entrants.slice(first), ...entrants.slice(0, first)]) {
      samples.push(await sample(side, plan));
    }
  }
  const summaries = entrants.map(({ side, role, samples }) => summarise(side.name, role, samples));
  return judge(row, summaries, plan.seed);
}

async function sample(side: Side, plan: Plan): Promise<Sample> {
  try {
    const taken = await withinTime("a sample", plan.limitMs, side.measure(plan.sampleMs));
    if (!Number.isFinite(taken.value)) throw new Error(`measured ${taken.value}`);
    return taken;
  } catch (cause) {
    throw new Error(`${side.name}: ${messageOf(cause)}`, { cause });
  }
}

function summarise(name: string, role: Summary["role"], samples: Sample[]): Summary {
  const values = samples.map(({ value }) => value);
  const tails = samples.flatMap(({ p99 }) => p99 ?? []);
  return {
    name,
    role,
    median: median(values),
    min: Math.min(...values),
    max: Math.max(...values),
    ...(tails.length > 0 && { p99: median(tails) }),
  };
}

function judge(row: Row, sides: Summary[], seed: number): Result {
  const higher = "atLeast" in row;
  const ours = sides.find(({ role }) => role === "ours");
  const best = sides
    .filter(({ role }) => role === "baseline")
    .sort((a, b) => a.median - b.median)
    .at(higher ? -1 : 0);
  if (!ours || !best || best.median <= 0) throw new Error(`${row.name} has no baseline above 0`);
  const ratio = ours.median / best.median;
  const target = higher ? row.atLeast : row.atMost;
  return {
    name: row.name,
    ours: ours.median,
    baseline: best.median,
    unit: row.unit,
    ratio,
    target,
    met: higher ? ratio >= target : ratio <= target,
    better: higher ? "higher" : "lower",
    baselineName: best.name,
    seed,
    sides,
  };
}
