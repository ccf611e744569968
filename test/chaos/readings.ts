import { createHash } from "node:crypto";
import type { HistoryRow } from "../../packages/base/protocol/operations/history.ts";
import { readPages } from "../history/coherence.ts";
import type { ServerProcess } from "../support/server.ts";
import type { Entry } from "./history.ts";

const TRIES = 5;

export function digestOf(rows: HistoryRow[]) {
  const hash = createHash("sha256");
  for (const row of rows) hash.update(JSON.stringify(row));
  return hash.digest("hex");
}

/** Reads the shared history on each server in turn. It may be long, so only the last keeps its rows. */
export async function readHistories(servers: ServerProcess[]) {
  const entries: Entry[] = [];
  for (const server of servers) {
    const { name } = server.machine;
    const rows = await readPages(async (page) => {
      for (let tries = 0; tries < TRIES; tries++) {
        const answer = await server.call("reader", "history", { shared: true, n: 1_000, ...page });
        if (answer?.ok) return answer.result;
      }
    });
    if (!rows) {
      entries.push({ type: "stall", guarantee: "One history", what: `${name} could not read it` });
      continue;
    }
    const kept = server === servers.at(-1) && { rows };
    entries.push({
      type: "reading",
      server: name,
      count: rows.length,
      digest: digestOf(rows),
      ...kept,
    });
  }
  return entries;
}
