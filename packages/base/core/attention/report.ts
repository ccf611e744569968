import {
  ATTENTION_KINDS,
  type Finding,
  found,
  MOST_NAMED,
  type ReportedFinding,
  reportedFinding,
} from "./finding.ts";

/**
 * What a server tells the others of its `items`, which are oldest first. What is local to it crosses
 * as a kind, a count and an age, unless it is to `nameAll`.
 */
export function reportOf(items: Finding[], nameAll: boolean): ReportedFinding[] {
  const own = items.filter(({ told }) => told !== "nothing");
  const mayName = (item: Finding): boolean =>
    (nameAll || item.told === "names") && reportedFinding.safeParse(item).success;
  const named = new Set(own.filter(mayName).slice(0, MOST_NAMED));
  const counted = ATTENTION_KINDS.flatMap((kind) => {
    const withheld = own.filter((item) => item.kind === kind && !named.has(item));
    const count = withheld.reduce((sum, item) => sum + item.count, 0);
    return withheld[0] ? found(kind, withheld[0].since, { cause: "withheld", count }) : [];
  });
  return [...named, ...counted].map(({ server, detail, told, ...reported }) => reported);
}
