import {
  fromIndex,
  HIT_END,
  HIT_START,
  type Hits,
  intoWords,
  type SearchQuery,
  type SearchTerm,
  scoreOf,
  snippetOf,
} from "../../packages/base/core/board/index.ts";
import { takeTurns } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { ANY_FACET, facetToken } from "./search-index.ts";
import type { IdRange } from "./task-rows.ts";

/** Of more matches than this, the newest are ranked, and as many that match in the title. */
export const RANKED_MATCHES = 1_000;
const MATCHES_PER_SLICE = 100;

interface Match {
  id: number;
  score: number;
  snippet: string;
}

type FacetOf = (term: Extract<SearchTerm, { facet: string }>) => string[];

/** Of the matches within `ids`, newest first and but for `except`: up to `most`, after `skip`. */
interface Span {
  ids: IdRange;
  except: number[];
  skip: number;
  most: number;
}

const SQL = `SELECT rowid AS id,
    highlight(task_text, 0, @start, @end) AS title, highlight(task_text, 1, @start, @end) AS body
  FROM task_text WHERE task_text MATCH @expression
    AND rowid BETWEEN CAST(@lowest AS INTEGER) AND CAST(@highest AS INTEGER)
    AND rowid NOT IN (SELECT value FROM json_each(@except))
  ORDER BY rowid DESC LIMIT CAST(@limit AS INTEGER) OFFSET CAST(@skip AS INTEGER)`;

/**
 * Up to `most` matches, after `skip`. The ranked ones come first, best first. If that `isCutShort`,
 * the others follow, newest first.
 */
export async function findMatches(
  base: Foundation,
  query: SearchQuery,
  { ids, skip, most }: Omit<Span, "except">,
  facetOf: FacetOf,
): Promise<{ matches: Match[]; isCutShort: boolean }> {
  const anywhere = expressionOf(query, "title body", facetOf);
  const toRank = { ids, except: [], skip: 0, most: RANKED_MATCHES };
  const newest = await newestMatches(base, anywhere, toRank);
  const isCutShort = newest.length === RANKED_MATCHES;
  const inTitles = isCutShort
    ? await newestMatches(base, expressionOf(query, "title", facetOf), toRank)
    : [];
  const byId = new Map([...inTitles, ...newest].map((match) => [match.id, match]));
  const ranked = [...byId.values()].sort((a, b) => b.score - a.score || b.id - a.id);
  const matches = ranked.slice(skip, skip + most);
  if (!isCutShort || matches.length === most) return { matches, isCutShort };
  const others = await newestMatches(base, anywhere, {
    ids,
    except: [...byId.keys()],
    skip: Math.max(0, skip - ranked.length),
    most: most - matches.length,
  });
  return { matches: [...matches, ...others], isCutShort };
}

/** Takes turns with other work, as the texts may be long. */
async function newestMatches(
  { store, clock }: Foundation,
  expression: string,
  { ids, except, skip, most }: Span,
): Promise<Match[]> {
  const fixed = { start: HIT_START, end: HIT_END, expression, except: JSON.stringify(except) };
  const matches: Match[] = [];
  for (;;) {
    const last = matches.at(-1);
    const from = last ? { ...ids, highest: last.id - 1, skip: 0 } : { ...ids, skip };
    const limit = Math.min(MATCHES_PER_SLICE, most - matches.length);
    const rows = store.all<Hits & { id: number }>(SQL, { ...fixed, ...from, limit });
    for (const row of rows) {
      const hits = fromIndex(row);
      matches.push({ id: row.id, score: scoreOf(hits), snippet: snippetOf(hits) });
    }
    if (rows.length < limit || matches.length === most) return matches;
    await takeTurns(clock);
  }
}

/** Users' text stands only inside quotes, so it is never read as FTS5's own syntax. */
function expressionOf(
  { groups, excluded }: SearchQuery,
  columns: string,
  facetOf: FacetOf,
): string {
  const facet = (name: string): string => `facets : "${facetToken(name)}"`;
  const anyOf = (terms: SearchTerm[], within: string): string => {
    const spell = (term: SearchTerm): string =>
      "facet" in term
        ? facetOf(term).map(facet).join(" OR ")
        : `{${within}} : "${intoWords(term.text).replace(/["\p{Cc}]/gu, " ")}"${term.prefix ? " *" : ""}`;
    return `(${terms.map(spell).join(" OR ")})`;
  };
  const wanted = groups.map((group) => anyOf(group, columns)).join(" AND ") || facet(ANY_FACET);
  return excluded.length === 0 ? wanted : `(${wanted}) NOT ${anyOf(excluded, "title body")}`;
}
