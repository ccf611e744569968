import * as z from "zod";
import { LIMITS } from "../../core/index.ts";
import { operation, optional, optionalText, text, toggle } from "../operation.ts";

export interface WaiterView {
  thread: string;
  server: string | null;
  reason: string;
  joined: string;
  expires: string;
}

export interface ClaimView {
  /** The key. */
  resource: string;
  spelled: string;
  holder_thread: string;
  holder_server: string | null;
  reason: string;
  claimed: string;
  expires: string;
  pickup: boolean;
  token: number;
  /** All of them for `lease`, and otherwise the first 20. */
  waiters: WaiterView[];
}

/** Who is in the way: a holder, an earlier waiter, or a thread in the other scope. */
export interface Blocker {
  address: string;
  reason: string;
  expires: string;
}

interface Target {
  /** As typed. */
  resource: string;
  shared: boolean;
}

export interface ClaimResult extends Target {
  schema: "bb-bus.claim.v1";
  result: "held" | "busy" | "waiting" | "contended";
  claim: ClaimView | null;
  /** The caller held it already, and was not confirming a grant. */
  renewed?: true;
  position?: number;
  blocker?: Blocker;
  /** The thread whose expired claim this one replaced. */
  taken_from?: string;
  /** For a shared path: its repository, such as `acme/api`. */
  repository?: string;
}

export interface HeartbeatResult extends Target {
  schema: "bb-bus.heartbeat.v1";
  result: "held" | "contended";
  claim: ClaimView;
  error: string | null;
}

export interface ReleaseResult extends Target {
  schema: "bb-bus.release.v1";
  result: "released" | "left";
  forced_from: string | null;
  granted_to: string[];
}

export interface LeaseResult {
  schema: "bb-bus.lease.v1";
  /** The id of the relay's store. Null for a local claim, as is `relay_now`. */
  relay: string | null;
  relay_now: string | null;
  fetched_at: string;
  server: string | null;
  resource: string;
  key: string;
  held: boolean;
  claim: ClaimView | null;
}

export interface LocalWaiterRow {
  waiter: string;
  reason: string;
  ttl_ms: number;
  spelled: string;
  joined_ts: string;
  expires_ts: string;
}

export interface ClaimRow {
  resource: string;
  key: string;
  holder: string;
  reason: string;
  claimed_ts: string;
  heartbeat_ts: string;
  expires_ts: string;
  released_ts: string | null;
  released_by: string | null;
  stale: boolean;
  pickup: boolean;
  token: number;
  state: "held" | "expired" | "released";
  waiters: (LocalWaiterRow | WaiterView)[];
  shared?: true;
  server?: string;
}

export interface HoldingPage {
  /** Those that others wait for, then the newest. */
  claims: ClaimRow[];
  /** How many fit, listed or not. */
  total: number;
}

export const matchField = optionalText(
  "WORDS",
  "Only claims with each of these in their resource, holder, reason or queue",
);
export const resourceField = text(
  "RESOURCE",
  "pr:N, pr:owner/repo#N, task:KEY, branch:[owner/repo:]NAME, path:PATH, thread:ID, store:memory|tasks|bus or lock:NAME",
);
export const scopeFields = {
  shared: toggle("Across all servers. With a relay, the default for pr:"),
  local: toggle("On this server alone, which keeps no other machine out"),
};
export type ScopeFlags = { [Flag in keyof typeof scopeFields]?: boolean | undefined };

export const claimOperations = {
  claim: operation<ClaimResult>()({
    summary: "Take a resource, renew it, or wait for it",
    example: "'pr:acme/api#27' --reason merge --wait",
    access: "write",
    reach: "own",
    marksRead: true,
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      reason: text("TEXT", "Why you want it; others see this"),
      ttl: optionalText("DURATION", "How long to hold it, from 1s to 4h (default 30m)"),
      wait: toggle("If it is busy, join its wait list; a message tells of your turn"),
      max_wait: optionalText("DURATION", "How long to stay on the wait list (default 2h)"),
      ...scopeFields,
    }),
  }),
  heartbeat: operation<HeartbeatResult>()({
    summary: "Hold a claim for another ttl, unless others wait",
    example: "branch:main",
    access: "write",
    reach: "own",
    effect: "repeatable",
    marksRead: true,
    positionals: ["resource"],
    input: z.strictObject({ resource: resourceField, ...scopeFields }),
  }),
  release: operation<ReleaseResult>()({
    summary: "Give up a claim, or leave its wait list",
    example: "branch:main",
    access: "write",
    reach: "own",
    marksRead: true,
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      force: toggle("Release another thread's claim; needs a reason"),
      reason: optionalText("TEXT", "Why you force it; the holder is told"),
      token: optional("N", z.int().positive(), "Force only the claim with this token"),
      ...scopeFields,
    }),
    widePart: ({ force }) => force && "--force",
  }),
  claims: operation<ClaimRow[]>()({
    summary: "List who holds what, and who waits",
    example: "--mine",
    access: "read",
    reach: "open",
    marksRead: true,
    input: z.strictObject({
      mine: toggle("Only what you hold, held or wait for"),
      stale: toggle("Only claims that expired"),
      all: toggle("Also claims that ended over 7 days ago"),
    }),
  }),
  holdings: operation<HoldingPage>()({
    summary: "Search the live claims, a page at a time",
    example: "--match 'merge pr:27'",
    access: "read",
    reach: "open",
    input: z.strictObject({
      match: matchField,
      key: optionalText("KEY", "Only the claim with this key"),
      thread: optionalText("ADDRESS", "Only what this thread holds or waits for"),
      queued: toggle("Only those that others wait for"),
      n: optional("COUNT", z.int().min(1).max(LIMITS.listRows), "How many (default 50)"),
      offset: optional("N", z.int().min(0), "Skip this many"),
    }),
  }),
  lease: operation<LeaseResult>()({
    summary: "Print, as JSON, who holds a resource right now",
    example: "'pr:acme/api#27'",
    access: "read",
    reach: "open",
    positionals: ["resource"],
    input: z.strictObject({ resource: resourceField, ...scopeFields }),
  }),
};

export interface WatchResult {
  state: "held" | "waiting" | "none";
  token: number | null;
  /** What its grant or last renewal gave it, if it is held. */
  ttl_ms?: number;
}

export interface CheckResult extends Target {
  schema: "bb-bus.check.v1";
  /** Whether the caller, or the token, holds it. */
  held: boolean;
  /** Whoever has it, or something that overlaps it. */
  claim: ClaimView | null;
}

/** What the caller's own claim has come to. */
export const holderOperations = {
  watch: operation<WatchResult>()({
    summary: "Block while you wait for a resource, then say whether you hold it",
    example: "branch:main --wait 10m",
    access: "read",
    reach: "own",
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      token: optional("N", z.int(), "Instead, block while you hold it with this token"),
      wait: optionalText("DURATION", "How long to block at most (default 4h)"),
      ...scopeFields,
    }),
  }),
  check: operation<CheckResult>()({
    summary: "Exit 0 only if you hold a resource now. Run it just before you act",
    example: "'pr:acme/api#27' && gh pr merge 27 -R acme/api",
    access: "read",
    reach: "open",
    positionals: ["resource"],
    input: z.strictObject({
      resource: resourceField,
      token: optional("N", z.int().positive(), "Ask about this token, whoever has it"),
      ...scopeFields,
    }),
  }),
};

/** Only `bus hold` calls this, so it is not a verb. */
export const holdOperations = {
  "hold.end": operation<null>()({
    summary: "End the calling thread of a hold, with its claims and waits",
    access: "write",
    reach: "own",
    effect: "repeatable",
    input: z.strictObject({}),
  }),
};
