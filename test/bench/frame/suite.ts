import type { Bench } from "./bench.ts";

export interface Sample {
  value: number;
  p99?: number;
}

/** One way to do a row's work: ours, or a peer's. */
export interface Side {
  name: string;
  /** Works for about `ms`, and throws unless all of the work succeeded. */
  measure(ms: number): Promise<Sample>;
}

export interface Sides {
  ours: Side;
  /** The best of these is the baseline. */
  baselines: Side[];
  /** Measured and shown, but with no bearing on the target. */
  beside?: Side[];
}

/** The target bounds ours divided by the baseline: from below for rates, from above for costs. */
export type Row = {
  name: string;
  unit: string;
  /** For a time that drifts more than it scatters: twice the rounds, of a quarter the length. */
  brief?: true;
  /** How many samples of every side are thrown away first, if more than one. */
  warmUps?: number;
} & ({ atLeast: number } | { atMost: number });

export interface Suite {
  rows: Row[];
  /** The longest that starting, or any one sample, may take. */
  limitMs: number;
  start(bench: Bench): Promise<(row: string) => Promise<Sides>>;
}

/** Rows that share servers. Nothing starts unless one of the rows is selected. */
export function suite<Started>(definition: {
  start(bench: Bench): Promise<Started>;
  rows: (Row & { sides(started: Started, bench: Bench): Sides | Promise<Sides> })[];
  limitMs?: number;
}): Suite {
  const { rows, limitMs = 300_000 } = definition;
  return {
    rows,
    limitMs,
    async start(bench) {
      const started = await definition.start(bench);
      return async (name) => {
        const [row, twin] = rows.filter((candidate) => candidate.name === name);
        if (!row || twin) throw new Error(`"${name}" must name exactly one row`);
        return row.sides(started, bench);
      };
    },
  };
}

export async function withinTime<T>(what: string, ms: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`${what} took over ${ms / 1000} s`)), ms);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}
