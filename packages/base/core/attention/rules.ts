import { type ClaimTable, type Holding, isTaskWait } from "../claims/index.ts";
import { formatAddress, isRemote, splitAddress } from "../index.ts";
import { type Finding, found, MOST_NAMED, type ReportedFinding } from "./finding.ts";

// The rules besides those of a board. Each matter is found by one server, which tells the others, or
// by every server from its own copy. So it is listed once.

export interface AskFacts {
  /** As `ack` takes it. */
  number: string;
  from: string;
  to: string;
  sentAt: number;
}

/** `oldest` has one past `MOST_NAMED`, if there are so many. It stands for all `countRest` later ones. */
export function findAsks(oldest: AskFacts[], countRest: () => number): Finding[] {
  return oldest.map(({ number, from, to, sentAt }, place) =>
    found(
      "ask_unanswered",
      sentAt,
      place < MOST_NAMED
        ? { subject: number, threads: [from, to], told: isRemote(to) ? "names" : "count" }
        : { cause: "more", count: Math.max(1, countRest()) },
    ),
  );
}

export type Absence = "idle" | "gone" | "offline";

/** `tables` are those of one scope. `absenceOf` says why a holder is not at work, if that is known. */
export function findStuckClaims(
  tables: ClaimTable[],
  shared: boolean,
  absenceOf: (owner: string) => Absence | undefined,
  now: number,
): Finding[] {
  const stuck = new Map<Holding, Absence>();
  for (const { waitersByKey } of tables) {
    for (const key of waitersByKey.keys()) {
      // Waiters for one key have the same holders, so one of each is enough.
      const [waiter] = waitersByKey.get(key);
      if (!waiter || isTaskWait(waiter)) continue;
      for (const holding of tables.flatMap((table) => table.holdersOf(waiter, waiter.owner))) {
        const absence = absenceOf(holding.owner);
        if (absence) stuck.set(holding, absence);
      }
    }
  }
  const oldest = [...stuck].sort(([a], [b]) => a.token - b.token).slice(0, MOST_NAMED + 1);
  return oldest.map(([{ key, owner, reason, token }, cause], place) => {
    // Only a holder's own server sees that it is idle, and every server that it is offline.
    const told = !shared ? "count" : cause === "offline" ? "nothing" : "names";
    const which: Partial<Finding> =
      place < MOST_NAMED
        ? { subject: key, cause, names: [String(token)], threads: [owner], detail: reason }
        : { cause: "more", count: stuck.size - MOST_NAMED };
    return found("claim_stuck", now, { shared, told, ...which });
  });
}

export interface WaitingAgent {
  thread: string;
  joined: boolean;
  hosted: boolean;
  pid: number | undefined;
}

export function findWaitingAgents(agents: WaitingAgent[], now: number): Finding[] {
  return agents.map(({ thread, joined, hosted, pid }) =>
    found("agent_waiting", now, {
      subject: thread,
      threads: [thread],
      cause: hosted ? "hosted" : null,
      names: pid ? [String(pid)] : [],
      told: joined ? "names" : "count",
    }),
  );
}

export interface DeadLetterFacts {
  id: number;
  diedAt: number;
  /** An entry is abandoned if its group is gone, or retention dropped it. */
  cause: "undelivered" | "unacked" | "abandoned";
}

export function findDeadLetters(count: number, oldest: DeadLetterFacts | undefined): Finding[] {
  if (!oldest) return [];
  const { id, diedAt, cause } = oldest;
  return [found("dead_letters", diedAt, { count, cause, names: [String(id)] })];
}

export function findLostRelay(state: string, why: string | null, now: number): Finding[] {
  if (state !== "down" && state !== "refused") return [];
  const cause = state === "refused" ? state : null;
  return [found("relay_down", now, { cause, detail: why, told: "nothing" })];
}

/** What the relay says of another server. */
export interface ServerFacts {
  server: string;
  findings: ReportedFinding[];
  /** `mail` counts the messages that wait for it. */
  offline: { since: number; mail: number } | null;
}

export function findOnServer(
  { server, findings, offline }: ServerFacts,
  ownServer: string | null,
): Finding[] {
  const asNamedHere = (address: string): string => {
    const { thread, server: named } = splitAddress(address);
    return named === ownServer ? thread : formatAddress(thread, named ?? server);
  };
  const heard = findings.map((finding) =>
    found(finding.kind, finding.since, {
      ...finding,
      threads:
        finding.kind === "ask_unanswered" ? finding.threads.map(asNamedHere) : finding.threads,
      server: finding.shared && finding.subject !== null ? null : server,
      told: "nothing",
    }),
  );
  if (!offline?.mail) return heard;
  const { since, mail } = offline;
  const names = [String(mail)];
  return [
    ...heard,
    found("server_offline", since, { subject: server, server, names, told: "nothing" }),
  ];
}
