import { countBefore, threadOf } from "../index.ts";
import { type Keyed, placeOf } from "../resources/index.ts";
import { asFound, type HistoryEntry, type HistoryFilter } from "./entry.ts";

/** What a run of entries is about, so that a query reads only the runs that may match. */
export interface HistorySummary {
  /** The earliest and the latest time in it. Clocks can be set back, so neither need be at an end. */
  from: number;
  to: number;
  /** Sorted: a hash of each thread, of each resource's place, and of each place with one below it. */
  terms: Int32Array;
}

const [THREAD, PLACE, BELOW] = [1, 2, 3];

export function summarise(entries: HistoryEntry[]): HistorySummary {
  const terms = new Set<number>();
  let [from, to] = [Infinity, -Infinity];
  for (const entry of entries) {
    from = Math.min(from, entry.at);
    to = Math.max(to, entry.at);
    terms.add(threadTerm(entry.owner));
    if (entry.forced) terms.add(threadTerm(entry.forced.by));
    const path = termsDownTo(asFound(entry));
    for (const [depth, term] of path.entries()) {
      terms.add(depth === path.length - 1 ? term : term ^ BELOW);
    }
  }
  return { from, to, terms: Int32Array.from(terms).sort() };
}

/** The summary of several runs together. */
export function mergeSummaries(parts: HistorySummary[]): HistorySummary {
  const all = new Int32Array(parts.reduce((sum, { terms }) => sum + terms.length, 0));
  let [from, to, filled] = [Infinity, -Infinity, 0];
  for (const part of parts) {
    from = Math.min(from, part.from);
    to = Math.max(to, part.to);
    all.set(part.terms, filled);
    filled += part.terms.length;
  }
  return { from, to, terms: all.sort().filter((term, index) => term !== all[index - 1]) };
}

/** A test that is false only for the summary of a run in which nothing passes `filter`. */
export function summaryTest(filter: HistoryFilter): (summary: HistorySummary) => boolean {
  const { resource, thread, since = -Infinity, until = Infinity } = filter;
  const needed: number[][] = [];
  if (thread !== undefined) needed.push([threadTerm(thread)]);
  if (resource) {
    // A resource can overlap only what is above it, at its place, or below it.
    const path = termsDownTo(asFound(resource));
    needed.push([...path, ...path.slice(-1).map((term) => term ^ BELOW)]);
  }
  return ({ from, to, terms }) =>
    terms.length > 0 &&
    to >= since &&
    from <= until &&
    needed.every((some) => some.some((term) => has(terms, term)));
}

function has(terms: Int32Array, term: number): boolean {
  return terms[countBefore(terms, (other) => other < term)] === term;
}

function threadTerm(owner: string): number {
  return hash(THREAD, threadOf(owner));
}

/** The term of each place from the root of the tree of names down to `resource`. */
function termsDownTo(resource: Keyed): number[] {
  const terms: number[] = [];
  for (const name of placeOf(resource)) terms.push(hash(terms.at(-1) ?? PLACE, name));
  return terms;
}

/** FNV-1a. The relay stores these, so neither this nor `placeOf` may change within a format. */
function hash(seed: number, text: string): number {
  const prime = 0x01000193;
  let sum = Math.imul(seed ^ 0x811c9dc5, prime);
  for (let at = 0; at < text.length; at++) sum = Math.imul(sum ^ text.charCodeAt(at), prime);
  return sum;
}
