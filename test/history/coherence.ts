import { isOfBoard } from "../../packages/base/core/claims/index.ts";
import type { HistoryRow } from "../../packages/base/protocol/operations/history.ts";

// What the simulator and the chaos run both ask of the shared history.

/** A take-over leaves a claim to `THREAD@SERVER~ID`. */
export const ownerOf = ({ thread, server }: HistoryRow) => `${thread}@${server?.split("~")[0]}`;

/** Reads all of it, oldest first. Undefined if a page was refused. */
export async function readPages(
  page: (input: { before?: string }) => Promise<{ entries: HistoryRow[]; before } | undefined>,
) {
  const pages: HistoryRow[][] = [];
  for (let input = {}; ; ) {
    const result = await page(input);
    if (!result) return undefined;
    pages.push(result.entries);
    if (result.before === null) return pages.reverse().flat();
    input = { before: result.before };
  }
}

/** Whether the entries tell a story that can have happened, with nothing left out or told twice. */
export function* incoherences(rows: HistoryRow[]) {
  const holdings = new Map<string, HistoryRow>();
  const waits = new Set<string>();
  for (const row of rows) {
    const { event, resource, token } = row;
    const holding = holdings.get(resource);
    const wait = `${ownerOf(row)} ${resource}`;
    const wrong = (what: string) => `${what}: ${JSON.stringify(row)}`;
    if (event === "ended") {
      if (holding?.token !== token) yield wrong("a holding ends that had not begun");
      holdings.delete(resource);
    } else if (token !== null) {
      if (holding) yield wrong("a holding begins before the last has ended");
      holdings.set(resource, row);
    }
    // A wait for a task ends with a lease, which has another key.
    if (isOfBoard(resource)) continue;
    if (event === "queued") {
      if (waits.has(wait)) yield wrong("a wait begins twice");
      waits.add(wait);
    } else if ((event === "granted" || event === "dequeued") && !waits.delete(wait)) {
      yield wrong("a wait ends that had not begun");
    }
  }
}
