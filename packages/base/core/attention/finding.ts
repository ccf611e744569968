import * as z from "zod";
import { LIMITS } from "../index.ts";

export const ATTENTION_KINDS = [
  "task_failed",
  "task_blocked",
  "task_in_review",
  "board_stuck",
  "ask_unanswered",
  "claim_stuck",
  "agent_waiting",
  "server_offline",
  "relay_down",
  "dead_letters",
] as const;
export type AttentionKind = (typeof ATTENTION_KINDS)[number];

/** Of one kind, and on a board of one project, this many are named. One more item counts the rest. */
export const MOST_NAMED = 100;

const CAUSES = [
  // Of any kind: it counts those past `MOST_NAMED`, or those that another server does not name.
  ...(["more", "withheld"] as const),
  // Of a board, and of a claim's holder.
  ...(["paused", "held_up", "signal", "capability", "assignee"] as const),
  ...(["idle", "gone", "offline"] as const),
  // Of an agent, of the relay, and of the oldest dead letter.
  ...(["hosted", "refused", "unacked", "abandoned", "undelivered"] as const),
];

/** What a rule has found. It becomes an item once it has lasted for its kind's threshold. */
export const finding = z.object({
  kind: z.enum(ATTENTION_KINDS),
  /** A task, project, message, resource, thread or server. Null where there is none, or it is withheld. */
  subject: z.string().nullable(),
  /** Which case of its kind it is. */
  cause: z.enum(CAUSES).nullable(),
  /** The names that the cause needs, such as the task that waits and its signal. */
  names: z.array(z.string()),
  threads: z.array(z.string()),
  since: z.int(),
  /** How many things it stands for. */
  count: z.int(),
  /** Whether its subject is the relay's, so that any server can deal with it. */
  shared: z.boolean(),
  /** The other server on which it is dealt with. */
  server: z.string().nullable(),
  /** Users' text, such as a title. It never leaves this server. */
  detail: z.string().nullable(),
  /** What other servers are told of it: only a count, all but its detail, or nothing, as they know. */
  told: z.enum(["count", "names", "nothing"]),
});
export type Finding = z.infer<typeof finding>;

const PLAIN = {
  subject: null,
  cause: null,
  names: [],
  threads: [],
  count: 1,
  shared: false,
  server: null,
  detail: null,
  told: "count",
} satisfies Partial<Finding>;

export function found(kind: AttentionKind, since: number, rest: Partial<Finding>): Finding {
  return { kind, since: Math.floor(since), ...PLAIN, ...rest };
}

/** The same for as long as the matter lasts, whatever its cause or count. */
export function idOf({ kind, subject, server, threads, shared }: Finding): string {
  const parts = [kind, shared && "shared", server, subject, threads[0]];
  return parts.filter(Boolean).join(" ");
}

/** It may become a word of a command, and so must not read as a flag. */
const name = z.string().max(LIMITS.resourceChars).regex(/^[^-]/);

/** What one server tells the others. The reader knows which server that is. */
export const reportedFinding = finding.omit({ server: true, detail: true, told: true }).extend({
  subject: name.nullable(),
  names: z.array(name).max(3),
  threads: z.array(name.max(128)).max(2),
  since: z.int().min(0).max(8e12),
  count: z.int().min(1).max(1e9),
});
export type ReportedFinding = z.infer<typeof reportedFinding>;
