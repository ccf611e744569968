import type { Result, Summary } from "./compare.ts";

const figure = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 }).format;

function cells(result: Result, side: Summary): string[] {
  const role = side.role === "baseline" && side.name === result.baselineName ? "best" : side.role;
  return [
    `  ${role.padEnd(8)} ${side.name}`,
    figure(side.median),
    `${figure(side.min)} to ${figure(side.max)}`,
    side.p99 === undefined ? "" : figure(side.p99),
    side.role === "ours" ? "" : `${(result.ours / side.median).toFixed(2)}x`,
  ];
}

function heading({ name, unit, ratio, better, target, met }: Result): string {
  const bound = better === "higher" ? "at least" : "at most";
  return `${name} (${unit}): ${ratio.toFixed(2)}x, target ${bound} ${target}x, ${met ? "met" : "MISSED"}`;
}

export function table(results: Result[]): string {
  const header = ["", "median", "spread", "p99", "ours/this"];
  const all = [header, ...results.flatMap((r) => r.sides.map((side) => cells(r, side)))];
  const width = (column: number) => Math.max(...all.map((row) => row[column]?.length ?? 0));
  const line = (row: string[]) =>
    row
      .map((cell, column) => (column === 0 ? cell.padEnd(width(0)) : cell.padStart(width(column))))
      .join("  ")
      .trimEnd();
  return [
    line(header),
    ...results.flatMap((r) => [heading(r), ...r.sides.map((side) => line(cells(r, side))), ""]),
    `${results.filter(({ met }) => met).length} of ${results.length} targets met`,
  ].join("\n");
}
