import * as z from "zod";
import { operation, optionalText, pageInput, text, toggle } from "../operation.ts";
import type { Activity } from "../records.ts";
import type { AttentionTally } from "./attention.ts";

export type RelayState = "connected" | "down" | "refused" | "off";
export type ThreadState = "active" | "archived" | "deleted";

/** `key` is a fingerprint. `changed` is when it replaced another, if that was in the last week. */
export interface KnownKeyRow {
  server: string;
  key: string;
  changed: string | null;
}

export interface Status {
  /** The thread that asked. */
  you: string | null;
  server: string | null;
  pid: number;
  version: string;
  home: string;
  /** `cause` is the code of `why`, such as `name_taken`. */
  relay: { url: string | null; state: RelayState; why: string | null; cause: string | null };
  /** `lapses` is set when its end is near, and no renewal has come or will come. */
  token: { expires: string; renews: boolean; lapses: boolean } | null;
  /** The fingerprint of this server's sealing key, and the keys that it knows of other servers. */
  sealing: { key: string | null; others: KnownKeyRow[] };
  /** `why` says why it does not listen, though it should. */
  http: { url: string | null; why: string | null };
  /** What needs a person, on every server. */
  attention: AttentionTally;
  counts: {
    threads: number;
    joined: number;
    claims: number;
    waiters: number;
    shared_claims: number;
    undelivered: number;
    unanswered: number;
  };
}

/** The code that is running. `why` says why `rev` is unknown, when it is. */
export interface Build {
  rev: string | null;
  dirty: boolean;
  sourceDir: string;
  loadedAt: string;
  why: string | null;
}

export interface ThreadRow {
  thread: string;
  state: ThreadState;
  joined: boolean;
  activity: Activity;
  capabilities: string[];
  added: string;
}

/** How many of each were deleted, or would be. */
export interface Pruned {
  before: string;
  dry_run: boolean;
  messages: number;
  claims: number;
  threads: number;
  tasks: number;
  /** The size of the database. */
  bytes_before: number;
  bytes_after: number;
}

const oneThread = {
  example: "thr_b",
  access: "admin",
  positionals: ["thread"],
  input: z.strictObject({ thread: text("THREAD", "The thread's name") }),
} as const;

export const serverOperations = {
  status: operation<Status>()({
    summary: "Show this server, its relay and its counts",
    access: "read",
    reach: "open",
    input: z.strictObject({}),
  }),
  metrics: operation<{ text: string }>()({
    summary: "Print this server's metrics, for Prometheus",
    access: "read",
    reach: "open",
    input: z.strictObject({}),
  }),
  build: operation<Build>()({
    summary: "Show which code is running",
    access: "read",
    reach: "open",
    input: z.strictObject({}),
  }),
  "thread.add": operation<ThreadRow>()({
    summary: "Make a thread known, or bring an archived one back",
    ...oneThread,
  }),
  "thread.archive": operation<ThreadRow>()({
    summary: "Archive a thread, which ends its claims and waits",
    ...oneThread,
  }),
  "thread.delete": operation<ThreadRow>()({
    summary: "Delete a thread, which ends its claims and waits",
    ...oneThread,
  }),
  "thread.list": operation<ThreadRow[]>()({
    summary: "List this server's threads, active first",
    access: "read",
    reach: "open",
    input: pageInput,
  }),
  "server.prune": operation<Pruned>()({
    summary:
      "Delete old messages, ended claims, deleted threads and closed tasks, and shrink the file",
    example: "--older-than 30d --dry-run",
    access: "admin",
    effect: "repeatable",
    input: z.strictObject({
      older_than: text("AGE", "Only what has not changed for this long, or since this date"),
      dry_run: toggle("Count them, and delete nothing"),
    }),
  }),
  "config.get": operation<Record<string, string | null>>()({
    summary: "Show a setting, or all of them",
    example: "defaultRepo",
    access: "admin",
    effect: "none",
    positionals: ["key"],
    input: z.strictObject({ key: optionalText("KEY", "The setting") }),
  }),
  "config.set": operation<Record<string, string | null>>()({
    summary: "Change a setting, or clear it by giving no value",
    example: "defaultRepo acme/api",
    access: "admin",
    positionals: ["key", "value"],
    input: z.strictObject({
      key: text("KEY", "The setting"),
      value: optionalText("VALUE", "Its new value"),
    }),
  }),
};
