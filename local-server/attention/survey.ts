import {
  type Absence,
  type AskFacts,
  type BoardFacts,
  type DeadLetterFacts,
  type Finding,
  findAsks,
  findDeadLetters,
  findLostRelay,
  findOnBoard,
  findOnServer,
  findStuckClaims,
  findWaitingAgents,
  MOST_NAMED,
  thresholdOf,
  type WaitingAgent,
} from "../../packages/base/core/attention/index.ts";
import { isShared } from "../../packages/base/core/board/index.ts";
import { LIMITS, SERVER_PATTERN, splitAddress } from "../../packages/base/core/index.ts";
import type { Conversations } from "../agents/index.ts";
import type { Foundation, Settings, Threads } from "../base/index.ts";
import type { Board } from "../board/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Streams } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import { type Mailbox, type Message, numberOf } from "../messages/index.ts";
import type { PeerList } from "../peers/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import { askOf } from "./ask.ts";
import type { Reports } from "./reports.ts";

export interface SurveyNeeds extends Foundation {
  settings: Settings;
  threads: Threads;
  streams: Streams;
  link: Link;
  mailbox: Mailbox;
  claims: LocalClaims;
  shared: SharedView;
  peers: PeerList;
  board: Board;
  conversations: Conversations;
  reports: Reports;
}

/** An ask is found by the asker's server. A job, whose name has a dot, has none that lasts. */
const OWN_ASKS = `FROM messages INDEXED BY messages_open WHERE ack_required = 1 AND answered_at IS NULL
  AND (sender NOT GLOB '*@*' OR sender GLOB '*@*.*')`;

/** Gives each rule its facts. It reads a bounded number of rows, however much the home holds. */
export function survey(needs: SurveyNeeds, now: number): Finding[] {
  const { board, claims, shared, link, streams } = needs;
  const { deadLetters } = streams;
  const absenceOf = (owner: string): Absence | undefined => absenceOfHolder(needs, owner);
  return [
    ...board.projects.all.flatMap(({ record, source }) => {
      const { counts } = source;
      const inState = source.inState.bind(source);
      const workers = (): Workers => workersOf(needs, isShared(record.key));
      return findOnBoard({ record, counts, inState, workers }, now);
    }),
    ...findAsks(oldestAsks(needs), () => countOverdueAsks(needs, now) - MOST_NAMED),
    ...findStuckClaims([claims.table], false, absenceOf, now),
    ...findStuckClaims([shared.own.table, shared.mirror.table], true, absenceOf, now),
    ...findWaitingAgents(waitingAgents(needs), now),
    ...findDeadLetters(deadLetters.count, oldestDeadLetter(needs)),
    ...findLostRelay(link.state, link.trouble?.message ?? null, now),
    ...heardOfOthers(needs),
  ];
}

/** An ask that was answered here is over, though the asker's server may not know yet. */
function heardOfOthers({ reports, link, mailbox }: SurveyNeeds): Finding[] {
  const heard = reports.ofOthers().flatMap((facts) => findOnServer(facts, link.server));
  return heard.filter((finding) => !askOf(finding, mailbox)?.answered_at);
}

type Workers = ReturnType<BoardFacts["workers"]>;

function workersOf({ threads, peers, link, reports }: SurveyNeeds, shared: boolean): Workers {
  const own = threads.atWork().map(({ name, capabilities }) => ({
    address: shared ? link.addressOf(name) : name,
    capabilities,
  }));
  const others = (shared ? peers.rows(null) : [])
    .filter(({ server, activity }) => activity !== "gone" && !reports.isOffline(server))
    .map(({ thread, server, capabilities }) => ({ address: `${thread}@${server}`, capabilities }));
  return [...own, ...others];
}

function oldestAsks({ store }: SurveyNeeds): AskFacts[] {
  const sql = `SELECT seq, xn, sender, recipient, created_at ${OWN_ASKS} ORDER BY created_at, id LIMIT ?`;
  return store.all<Message>(sql, MOST_NAMED + 1).map((ask) => ({
    number: String(numberOf(ask)),
    from: ask.sender,
    to: ask.recipient,
    sentAt: ask.created_at,
  }));
}

function countOverdueAsks({ store, settings }: SurveyNeeds, now: number): number {
  const sql = `SELECT count(*) AS n FROM (SELECT 1 ${OWN_ASKS} AND created_at <= ? LIMIT ?)`;
  const madeBy = now - thresholdOf("ask_unanswered", settings);
  return store.get<{ n: number }>(sql, madeBy, LIMITS.listRows)?.n ?? 0;
}

function oldestDeadLetter({ streams }: SurveyNeeds): DeadLetterFacts | undefined {
  const row = streams.deadLetters.oldest();
  if (!row) return undefined;
  const facts = { id: row.id, diedAt: row.died_at };
  if (row.message_id !== null) return { ...facts, cause: "undelivered" };
  const mayRetry = row.type !== null && streams.groups.get(row.stream, row.group_name);
  return { ...facts, cause: mayRetry ? "unacked" : "abandoned" };
}

function absenceOfHolder(
  { threads, link, reports }: SurveyNeeds,
  owner: string,
): Absence | undefined {
  const { thread, server } = splitAddress(owner);
  if (server !== null && server !== link.server) {
    // The claims of a home whose name was taken over have an owner that no server is.
    return reports.isOffline(server) || !SERVER_PATTERN.test(server) ? "offline" : undefined;
  }
  const activity = threads.get(thread)?.activity;
  return activity === "idle" || activity === "gone" ? activity : undefined;
}

function waitingAgents({ threads, conversations }: SurveyNeeds): WaitingAgent[] {
  return threads
    .atWork()
    .filter(({ activity }) => activity === "waiting")
    .map(({ name, description, hosted }) => ({
      thread: name,
      joined: description !== null,
      hosted: hosted === 1,
      pid: conversations.on(name)?.pid,
    }));
}
