import { BusError, boundedText, excerpt, LIMITS, pastLimit } from "../index.ts";
import { FACET_NAMES, type FacetName } from "./facets.ts";

const MOST_TERMS = 32;
const TERM = /(-?)(?:([a-z]+):)?(?:"([^"]*)"(\*?)|([^\s"]+))|"/gi;

export type SearchTerm = { text: string; prefix: boolean } | { facet: FacetName; value: string };

export interface SearchQuery {
  /** A task must match one term of every group. */
  groups: SearchTerm[][];
  excluded: SearchTerm[];
}

/** Reads words, "phrases", prefix*, a OR b, -exclusions and filters such as `state:ready`. */
export function parseQuery(typed: string): SearchQuery {
  const text = boundedText("the query", typed, LIMITS.reasonChars).replace(/[“”]/g, '"');
  const refuse = (why: string): BusError =>
    new BusError("invalid", `the query ${excerpt(typed)} ${why}`);
  const misplacedOr = "has an OR that does not stand between two terms to look for";
  const matches = [...text.matchAll(TERM)];
  if (matches.length > MOST_TERMS) throw pastLimit("the query", MOST_TERMS, "terms");

  const query: SearchQuery = { groups: [], excluded: [] };
  let last: SearchTerm[] | undefined;
  let joining: SearchTerm[] | undefined;
  for (const match of matches) {
    const [whole, minus] = match;
    if (whole === '"') throw refuse("has a quote that is never closed");
    if (whole === "OR") {
      if (!last || joining) throw refuse(misplacedOr);
      joining = last;
      continue;
    }
    const term = whole === "AND" ? undefined : termOf(match);
    if (!term) continue;
    if (minus && joining) throw refuse(misplacedOr);
    last = minus ? undefined : (joining ?? []);
    if (last && !joining) query.groups.push(last);
    (last ?? query.excluded).push(term);
    joining = undefined;
  }
  if (joining) throw refuse(misplacedOr);
  if (query.groups.length + query.excluded.length === 0) throw refuse("has no word to look for");
  return query;
}

/** Undefined for mere punctuation. */
function termOf([, , name, phrase, star, word = ""]: RegExpMatchArray): SearchTerm | undefined {
  const value = phrase ?? word;
  const facet = FACET_NAMES.find((known) => known === name?.toLowerCase());
  if (facet) return { facet, value };
  // Any other colon is part of the text, as in a URL.
  const text = name === undefined ? value : `${name}:${value}`;
  if (!/[\p{L}\p{N}]/u.test(text)) return undefined;
  return { text, prefix: star === "*" || word.endsWith("*") };
}
