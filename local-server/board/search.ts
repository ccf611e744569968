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

const SQL = `SELECT rowid AS id,
    highlight(task_text, 0, @start, @end) AS title, highlight(task_text, 1, @start, @end) AS body
  FROM task_text WHERE task_text MATCH @expression
    AND rowid BETWEEN CAST(@lowest AS INTEGER) AND CAST(@highest AS INTEGER)
  ORDER BY rowid DESC LIMIT ${MATCHES_PER_SLICE}`;

/** The matches, best first, and whether there are more than were ranked. */
export async function findMatches(
  base: Foundation,
  query: SearchQuery,
  ids: IdRange,
  facetOf: FacetOf,
): Promise<{ matches: Match[]; cutShort: boolean }> {
  const newest = await newestMatches(base, expressionOf(query, "title body", facetOf), ids);
  const cutShort = newest.length === RANKED_MATCHES;
  const inTitles = cutShort
    ? await newestMatches(base, expressionOf(query, "title", facetOf), ids)
    : [];
  const byId = new Map([...inTitles, ...newest].map((match) => [match.id, match]));
  return { matches: [...byId.values()].sort((a, b) => b.score - a.score || b.id - a.id), cutShort };
}

/** Takes turns with other work, as the texts may be long. */
async function newestMatches(
  { store, clock }: Foundation,
  expression: string,
  ids: IdRange,
): Promise<Match[]> {
  const values = { start: HIT_START, end: HIT_END, expression, ...ids };
  const matches: Match[] = [];
  for (;;) {
    const rows = store.all<Hits & { id: number }>(SQL, values);
    for (const row of rows) {
      const hits = fromIndex(row);
      matches.push({ id: row.id, score: scoreOf(hits), snippet: snippetOf(hits) });
      values.highest = row.id - 1;
    }
    if (rows.length < MATCHES_PER_SLICE || matches.length === RANKED_MATCHES) return matches;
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
