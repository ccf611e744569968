import * as z from "zod";
import type { Force } from "../../core/claims/index.ts";
import type { HistoryEntry } from "../../core/history/index.ts";
import { operation, optional, optionalText, toggle } from "../operation.ts";

/** The start or the end of a holding or a wait. */
export interface HistoryRow {
  ts: string;
  /** A holding is `acquired`, or `granted` to a waiter, and `ended`. A wait is `queued` and `dequeued`. */
  event: HistoryEntry["type"];
  /** The key. */
  resource: string;
  shared: boolean;
  thread: string;
  /** Null for a local claim. */
  server: string | null;
  reason: string;
  /** Null for a wait. */
  token: number | null;
  /** For an end: when the holding or the wait began. */
  began: string | null;
  /** For an end: why. */
  cause: string | null;
  forced: Force | null;
}

export interface HistoryPage {
  /** Oldest first. */
  entries: HistoryRow[];
  /** The `before` that gives the page of older entries, or null if there are none. */
  before: string | null;
}

export const HISTORY_PAGE = 1_000;

const cursor = z
  .string()
  .trim()
  .regex(/^\d{1,15}-\d{1,15}$/, "copy it from the last answer. For a time, pass --until");

export const historyOperations = {
  history: operation<HistoryPage>()({
    summary: "List who held and waited for what, on every machine, and how each claim ended",
    example: "'pr:acme/api#27' --since 2d",
    access: "read",
    reach: "open",
    positionals: ["resource"],
    input: z.strictObject({
      resource: optionalText("RESOURCE", "Only this, and what overlaps it"),
      thread: optionalText("THREAD", "Only what it held, waited for or forced: T, or T@SERVER"),
      since: optionalText("TIME", "From this date on, or from this long ago"),
      until: optionalText("TIME", "Up to this date, or up to this long ago"),
      n: optional("COUNT", z.int().min(1).max(HISTORY_PAGE), "How many, the newest (default 100)"),
      before: optional("CURSOR", cursor, "The page of older entries that the last answer named"),
      shared: toggle("Only shared claims, which are the same on every machine"),
      local: toggle("Only this server's local claims, which needs no relay"),
    }),
  }),
};
