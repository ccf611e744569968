import { isDeepStrictEqual } from "node:util";
import { MINUTE, SECOND } from "../../packages/base/core/index.ts";
import type { ServerReport } from "../../packages/base/protocol/index.ts";
import { Alarm, type Clock, ignore } from "../../packages/base/system/index.ts";
import type { SharedState, Transaction } from "../state/index.ts";

/** A restart or a failover takes less, and so clears no item. Later nobody can vouch for them. */
const FINDINGS_LAST_MS = 2 * MINUTE;

interface AbsenceHost {
  state: SharedState;
  connected: ReadonlyMap<string, unknown>;
  transaction(server: null): Transaction;
  commit(txn: Transaction, done: () => void): void;
  guard(work: () => void): void;
}

/** Notes in each server's report whether it is offline, and how much mail waits for it. */
export class Absences {
  private readonly alarm: Alarm;

  constructor(
    private readonly term: AbsenceHost,
    clock: Clock,
  ) {
    this.alarm = new Alarm(clock, () => term.guard(() => this.update()));
  }

  /** Call it after a commit, and when a server has gone. */
  wake(): void {
    this.alarm.within(SECOND);
  }

  stop(): void {
    this.alarm.stop();
  }

  private update(): void {
    const txn = this.term.transaction(null);
    const { state, now } = txn;
    const reports = state.table("report");
    for (const id of new Set([...state.takenNames(), ...reports.keys()])) {
      const value = this.reportOf(id, now);
      if (!isDeepStrictEqual(value, reports.get(id) ?? null))
        txn.write({ table: "report", id, value });
      if (value?.offline && value.findings.length > 0) {
        this.alarm.within(value.offline.since + FINDINGS_LAST_MS - now);
      }
    }
    if (txn.changes.length > 0) this.term.commit(txn, ignore);
  }

  private reportOf(server: string, now: number): ServerReport | null {
    const { state, connected } = this.term;
    const { findings = [], offline } = state.table("report").get(server) ?? {};
    if (connected.has(server)) return findings.length > 0 ? { findings, offline: null } : null;
    if (state.server(server).forgotten) return null;
    const since = Math.min(offline?.since ?? now, now);
    return {
      findings: now - since < FINDINGS_LAST_MS ? findings : [],
      offline: { since, mail: state.undelivered.get(server) ?? 0 },
    };
  }
}
