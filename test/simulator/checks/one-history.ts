import type { HistoryRow } from "../../../packages/base/protocol/operations/history.ts";
import { incoherences, ownerOf, readPages } from "../../history/coherence.ts";
import { type CallRecord, codeOf, describe, type History, resultOf } from "../history.ts";
import type { Machine } from "../world/machine.ts";
import { type Beliefs, IN_FLIGHT_MS, nameOf, type Party } from "./beliefs.ts";
import { mayHaveRun } from "./leases.ts";

/** The calls that can end a claim with each cause. */
const CAUSES: Record<string, (call: CallRecord, row: HistoryRow, all: CallRecord[]) => boolean> = {
  released: (call, row, all) =>
    callerOf(call) === ownerOf(row) &&
    (call.op === "release"
      ? mayHaveLetGo(call) || followsClaim(call, all)
      : codeOf(call) === "deadlock" && row.event === "dequeued"),
  forced: (call, row) =>
    !!call.input.force && callerOf(call) === row.forced?.by && mayHaveRun(call),
  "thread-archived": ({ op, input, machine }, row) =>
    op === "thread.archive" && `${input.thread}@${machine.server}` === ownerOf(row),
};

const callerOf = ({ thread, machine }: CallRecord) => `${thread}@${machine.server}`;
const mayHaveLetGo = (call: CallRecord) => mayHaveRun(call) && !resultOf(call)?.forced_from;

/** Both may have run and lost their answers. The release's repeat then finds nothing to end. */
const followsClaim = (release: CallRecord, all: CallRecord[]) =>
  all.some(
    (claim) =>
      claim.op === "claim" &&
      callerOf(claim) === callerOf(release) &&
      claim.input.resource === release.input.resource &&
      claim.start <= release.start &&
      release.start < claim.end,
  );

/** Reads the shared history in pages of `n`, and records it. */
export async function readHistory(history: History, machine: Machine, n: number) {
  const calls: CallRecord[] = [];
  const rows = await readPages(async (page) => {
    const call = await machine.call(null, "history", { shared: true, n, ...page });
    calls.push(call);
    return resultOf(call);
  });
  if (rows) history.readings.push({ first: calls[0], rows });
}

/** Each reading is the start of the last one, and that has all that the threads were answered. */
export function* oneHistory(beliefs: Beliefs) {
  const { history } = beliefs;
  const last = history.readings.findLast(({ first }) => first.start > history.settledAt);
  if (!last) return;
  // What came before this may have gone with a store, or have been answered by a copy of it.
  const times = [
    ...history.losses.map(({ at }) => at),
    ...history.visits.map(({ until }) => until),
  ];
  const from = Math.max(-Infinity, ...times) + IN_FLIGHT_MS;
  const readings = history.readings.filter(({ first }) => first.start > from);
  yield* incoherences(last.rows);
  for (const { first, rows } of readings) {
    if (JSON.stringify(rows) !== JSON.stringify(last.rows.slice(0, rows.length))) {
      yield `${describe(first)} read what ${describe(last.first)} did not`;
    }
    for (const { party, token, from: at } of beliefs.grips) {
      const isOwed = party.shared && at < first.start && party.calls[0]?.start > from;
      const begins = (row: HistoryRow) => row.token === token && isOf(party, row);
      if (isOwed && !rows.some(begins))
        yield `${describe(first)} lacks token ${token} of ${nameOf(party)}`;
    }
  }
  for (const party of beliefs.parties) {
    if (party.shared && party.calls[0]?.start > from) yield* untold(party, last.rows);
  }
  yield* falseCauses(beliefs, last.rows);
}

const isOf = ({ thread, machine, key }: Party, row: HistoryRow) =>
  row.resource === key && ownerOf(row) === `${thread}@${machine.server}`;

/** The waits, releases and forced ends that a thread knows of. */
function* untold(party: Party, all: HistoryRow[]) {
  const rows = all.filter((row) => isOf(party, row));
  const answered = (calls: CallRecord[], result: string) =>
    calls.filter((call) => resultOf(call)?.result === result).length;
  if (answered(party.calls, "waiting") > 0 && !rows.some(({ event }) => event === "queued")) {
    yield `the wait of ${nameOf(party)} is missing`;
  }
  const releases = rows.filter(({ event, cause }) => event === "ended" && cause === "released");
  if (releases.length < answered(party.exits, "released")) {
    yield `a release of ${nameOf(party)} is missing`;
  }
  for (const { token } of party.notices.filter(({ news }) => news === "FORCED")) {
    if (!rows.some((row) => row.token === token && row.cause === "forced")) {
      yield `${nameOf(party)} was told that ${token} was forced, and the history does not say so`;
    }
  }
}

function* falseCauses({ history, parties, grips }: Beliefs, rows: HistoryRow[]) {
  for (const row of rows) {
    const party = parties.find((one) => one.shared && isOf(one, row));
    // A job lets go by itself, and a copy has claims that its own calls did not make.
    if (!party || party.machine.isJob || history.wasDisplaced(party.machine)) continue;
    const explains = CAUSES[row.cause ?? ""];
    // A server lacks a claim that its thread was given only after a crash, if a restore brought it
    // back, or if the thread left or was archived before it came.
    const wasLeaving = (askedAt: number, at: number) =>
      party.exits.some(({ op, start, end }) => op !== "release" && start <= at && askedAt <= end);
    const wasKept = grips.some(
      ({ token, askedAt, from }) =>
        token === row.token &&
        !history.wasOut(party.machine, from, Infinity) &&
        history.losses.every(({ at }) => at < from) &&
        !wasLeaving(askedAt, from),
    );
    // A server ends a claim just before the relay does. The repeat of a release then finds nothing.
    const wasLate = party.notices.some(
      ({ news, token, at }) =>
        news === "EXPIRED" &&
        token === row.token &&
        party.exits.some(({ op, start }) => op === "release" && at < start),
    );
    if (row.cause === "released" && wasLate) continue;
    const isFalse = explains
      ? !history.calls.some((call) => explains(call, row, history.calls))
      : row.cause === "withdrawn" && wasKept;
    if (isFalse) yield `no call of any thread led to ${JSON.stringify(row)}`;
  }
}
