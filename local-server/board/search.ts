import type { Query, Term } from "../../packages/core/board/query.ts";
import type { Store } from "../store/store.ts";
import type { Project } from "./projects.ts";
import { idsOf } from "./rows.ts";
import { ANY_FACET, facetToken } from "./search-index.ts";

/** Of more matches than this, the newest are ranked, and as many that match in the title. */
export const RANKED_MATCHES = 1_000;

export interface Match {
  id: number;
  score: number;
  snippet: string;
}

type FacetOf = (term: Extract<Term, { facet: string }>) => string;

// FTS5's bm25() counts every row that has each term, so `kind:bug crash` would cost as much as
// there are bugs. This is its formula for a term's frequency, which reads the matches alone.
function relevance(column: number, name: string, typicalChars: number): string {
  const hits = `length(highlight(task_text, ${column}, '*', '')) - length(${name})`;
  return `1 - 1 / (1 + (${hits}) / (0.3 + 0.9 * length(${name}) / ${typicalChars}))`;
}

const SQL = `SELECT rowid AS id,
    4 * (${relevance(0, "title", 50)}) + (${relevance(1, "body", 500)}) AS score,
    highlight(task_text, 0, '«', '»') AS title, snippet(task_text, 1, '«', '»', '…', 12) AS body
  FROM task_text WHERE task_text MATCH ? AND rowid BETWEEN CAST(? AS INTEGER) AND CAST(? AS INTEGER)
  ORDER BY rowid DESC LIMIT ${RANKED_MATCHES}`;

/** The matches, best first, and whether there are more than were ranked. */
export function findMatches(
  store: Store,
  query: Query,
  project: Project | undefined,
  facetOf: FacetOf,
): { matches: Match[]; cutShort: boolean } {
  const run = (columns: string): Match[] =>
    store
      .all<{ id: number; score: number; title: string; body: string }>(
        SQL,
        expressionOf(query, columns, facetOf),
        ...idsOf(project),
      )
      .map(({ id, score, title, body }) => ({
        id,
        score,
        snippet: body.includes("«") ? body : title,
      }));
  const newest = run("title body");
  const cutShort = newest.length === RANKED_MATCHES;
  const byId = new Map([...(cutShort ? run("title") : []), ...newest].map((m) => [m.id, m]));
  return { matches: [...byId.values()].sort((a, b) => b.score - a.score || b.id - a.id), cutShort };
}

/** Users' text stands only inside quotes, so it is never read as FTS5's own syntax. */
function expressionOf({ groups, excluded }: Query, columns: string, facetOf: FacetOf): string {
  const facet = (name: string): string => `facets : "${facetToken(name)}"`;
  const anyOf = (terms: Term[], within: string): string => {
    const spell = (term: Term): string =>
      "facet" in term
        ? facet(facetOf(term))
        : `{${within}} : "${term.text.replace(/["\p{Cc}]/gu, " ")}"${term.prefix ? " *" : ""}`;
    return `(${terms.map(spell).join(" OR ")})`;
  };
  const wanted = groups.map((group) => anyOf(group, columns)).join(" AND ") || facet(ANY_FACET);
  return excluded.length === 0 ? wanted : `(${wanted}) NOT ${anyOf(excluded, "title body")}`;
}
