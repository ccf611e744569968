import * as z from "zod";
import type { Mailbox } from "../../../../local-server/index.ts";
import type { MessageNumber } from "../../../base/core/messages/index.ts";
import type { LegacyDatabase } from "./database.ts";

const MESSAGES_SAMPLED = 1_000;

const numbers = z.object({ seq: z.int(), xn: z.int() });

/** What an import settles at its start, and how far it has got. Each of its commits stores this. */
export const importPlan = z.object({
  /** The name that the earlier plugin had at its relay. */
  server: z.string(),
  /** The highest numbers that the home had used. */
  taken: numbers,
  /** The highest numbers of the earlier plugin. */
  last: numbers,
  /** Its messages up to these are imported. */
  reached: numbers,
});
export type ImportPlan = z.infer<typeof importPlan>;

/**
 * Sets aside every number that the import will give, because a daemon may serve the home between
 * two parts of it. `ownName` may be empty.
 */
export function makePlan(
  local: LegacyDatabase,
  shared: LegacyDatabase,
  ownName: string,
  mailbox: Mailbox,
): ImportPlan {
  const taken = { seq: mailbox.highest("seq"), xn: mailbox.highest("xn") };
  // The oldest plugin had rooms, and no kinds. Its messages have no counterpart here.
  const seq = local.has("messages", "kind") ? local.highest("seq") : 0;
  const last = { seq, xn: shared.highest("relay_id") };
  const server = ownName || (last.xn > 0 ? likeliestName(shared) : "");
  const plan = { server, taken, last, reached: { seq: 0, xn: 0 } };
  const moved = { seq: Math.min(taken.seq, last.seq), xn: Math.min(taken.xn, last.xn) };
  mailbox.skipPast("seq", pastAll(plan) + (moved.xn > 0 ? taken.seq + moved.xn : moved.seq));
  mailbox.skipPast("xn", last.xn);
  return plan;
}

/** A message keeps its number unless this home had got that far. Then it gets a local one, past all. */
export function renumber(plan: ImportPlan, old: string): MessageNumber {
  const { taken } = plan;
  const n = Number(old.replace("x", ""));
  if (old.startsWith("x")) return n > taken.xn ? `x${n}` : pastAll(plan) + taken.seq + n;
  return n > taken.seq ? n : pastAll(plan) + n;
}

function pastAll({ taken, last }: ImportPlan): number {
  return Math.max(taken.seq, last.seq);
}

/** This server is at one end of every crossed message, and its joined threads break a tie. */
function likeliestName(shared: LegacyDatabase): string {
  const isJoined = shared.has("joined", "thread") ? "thread IN (SELECT thread FROM joined)" : "0";
  return String(
    shared.value(`WITH newest AS (
        SELECT * FROM messages ORDER BY relay_id DESC LIMIT ${MESSAGES_SAMPLED}
      ) SELECT server FROM (
        SELECT from_thread AS thread, from_server AS server FROM newest
        UNION ALL SELECT to_thread, to_server FROM newest
      ) GROUP BY server ORDER BY count(*) DESC, sum(${isJoined}) DESC`),
  );
}
