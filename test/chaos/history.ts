import type { HistoryRow } from "../../packages/base/protocol/operations/history.ts";

// What the clients saw, and nothing else. Times are milliseconds since 1970, from one process.

/** `unknown`: the local server died or could not write, so the call may or may not have acted. */
export type Failure = "unavailable" | "unknown" | "refused";

export interface Call {
  /** `thread@server`. */
  thread: string;
  start: number;
  end: number;
}

interface ClaimCall extends Call {
  key: string;
  shared: boolean;
}

/** Who an answer said holds a key and waits for it. */
export interface Sight {
  holder: { attempt: string; token: number } | null;
  waiters: string[];
}

/** An attempt runs from a first claim to its release. Its id is the claim's reason. */
export interface Claim extends ClaimCall {
  type: "claim" | "heartbeat";
  attempt: string;
  ttlMs: number;
  maxWaitMs?: number;
  /** `barred`: busy because of the other scope. */
  result: "held" | "contended" | "busy" | "barred" | "waiting" | "not_held" | Failure;
  sight?: Sight;
}

export interface Release extends ClaimCall {
  type: "release";
  attempt: string;
  result: "released" | "left" | "not_held" | Failure;
}

export interface Lease extends ClaimCall {
  type: "lease";
  result: "read" | Failure;
  sight?: Sight;
}

/** The bus told a thread that it gained or lost something. `at` is when that was stored. */
export interface Notice {
  type: "notice";
  thread: string;
  key: string;
  shared: boolean;
  at: number;
  /**
   * `OVERRULED`: a local claim was lost to a shared one. `IN DOUBT`: a claim that its server stopped
   * before storing was not confirmed in time. That has no token.
   */
  news: "GRANTED" | "EXPIRED" | "LOST" | "OVERRULED" | "IN DOUBT" | "WAIT ENDED";
  token?: number;
}

export interface Send extends Call {
  type: "send";
  message: string;
  to: string;
  /** The thread that the receipt names, if `to` is a role. */
  chosen?: string;
  result: "sent" | Failure;
}

export interface Handover {
  type: "handover";
  thread: string;
  message: string;
  number: string;
  /** Whether the server said that it had recorded this hand-over. */
  confirmed: boolean;
}

export interface Task {
  /** In full, as in `CH-2@s1`. */
  key: string;
  title: string;
}

export interface Add extends Call, Task {
  type: "add";
  result: "added" | Failure;
}

/** An answer that gave or renewed a task's lease. */
export interface Take extends Call, Task {
  type: "take";
  token: number;
  ttlMs: number;
}

export interface Submit extends Call, Task {
  type: "submit";
  verb: "done" | "release" | "fail";
  token: number;
  /** What `done` handed in. No two are alike. */
  value: string;
  result: "accepted" | Failure;
}

/** A read of the board that caught its server's copy up. */
export interface CatchUp extends Call {
  type: "catch-up";
}

export interface Outcome extends Task {
  state: string;
  revision: number;
  failures: number;
  value: string | null;
}

/** The shared project as one server has it, at the end of the run. */
export interface Copy {
  type: "copy";
  server: string;
  tasks: Outcome[];
}

/** The shared history as one server reads it, at the end of the run. The last to read has its rows. */
export interface Reading {
  type: "reading";
  server: string;
  count: number;
  digest: string;
  rows?: HistoryRow[];
}

export interface Fault {
  type: "fault";
  name: string;
  target: string;
  /** From the start of its round, until every server was served again. */
  start: number;
  end: number;
  /** From when it was caused, until it was repaired. */
  struck: { start: number; end: number };
  replacesStore: boolean;
  /** The server `target` lost its shared claims, which the relay keeps until they expire. */
  displaces?: boolean;
}

/** Something that had to happen, and did not: a refusal, or progress once the faults stopped. */
export interface Stall {
  type: "stall";
  guarantee: string;
  what: string;
}

export type Entry =
  | Claim
  | Release
  | Lease
  | Notice
  | Send
  | Handover
  | Add
  | Take
  | Submit
  | CatchUp
  | Copy
  | Reading
  | Fault
  | Stall;

export interface Violation {
  guarantee: string;
  what: string;
  evidence: unknown[];
}

export const now = () => performance.timeOrigin + performance.now();
export const serverOf = (address: string) => address.split("@")[1];

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string) {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
