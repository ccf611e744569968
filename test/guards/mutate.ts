import type { Random } from "../simulator/world/random.ts";

const ODD_VALUES = [
  ...[null, true, 0, -1, 0.5, 999, 2 ** 48, Number.MAX_SAFE_INTEGER, 1e308, [], {}, [[]]],
  ...["", " ", "t", "bus", "t@a", "a", "__proto__", "constructor", "\0", "\ud800", "\u001b[2J\n"],
  ...["lock:a", "pr:7", "pr:#", "task:\u0130", "x".repeat(5_000)],
];

/** `value` with one part, at any depth, dropped, doubled or replaced by something odd. */
export function mutate(value: unknown, random: Random): unknown {
  const entries = value !== null && typeof value === "object" ? Object.entries(value) : [];
  if (entries.length === 0 || random.chance(0.05)) return random.pick(ODD_VALUES);
  const index = random.below(entries.length);
  const [name, part] = entries[index];
  const roll = random.next();
  if (roll < 0.1) entries.splice(index, 1);
  else if (roll < 0.2) entries.push([String(random.pick(ODD_VALUES)), part]);
  else entries[index] = [name, mutate(part, random)];
  return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
}
