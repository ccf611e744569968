import { z } from "zod";
import { DeadlineQueue } from "../../packages/base/core/deadline-queue.ts";
import { SECOND } from "../../packages/base/core/duration.ts";
import { pastLimit } from "../../packages/base/core/limits.ts";
import type { StreamName } from "../../packages/base/protocol/envelope.ts";
import { changeOf } from "../../packages/base/protocol/records.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { ClockSteps } from "../base/clock-steps.ts";
import type { Foundation } from "../base/foundation.ts";
import { RecordStore } from "../store/records.ts";
import type { DeadLetters } from "./dead-letters.ts";
import {
  Group,
  type GroupRecord,
  groupKey,
  groupRecord,
  type Ledger,
  type Loan,
  loanRecord,
} from "./group.ts";
import type { Line } from "./line.ts";
import type { Stream } from "./stream.ts";

const MOST_GROUPS = 1_000;
const FIRST_TERMS = { ackWithinMs: 30 * SECOND, maxTries: 5 };
/** How many entries become dead letters before other work gets a turn. */
const BURIED_AT_ONCE = 64;

const groupChange = z.discriminatedUnion("table", [
  changeOf("group", groupRecord),
  changeOf("loan", loanRecord),
]);

export interface Terms {
  ackWithinMs: number | undefined;
  maxTries: number | undefined;
  fromNow: boolean;
}

/** The consumer groups of both streams: in memory, with each change written to SQLite. */
export class Groups implements Ledger {
  private readonly byKey = new Map<string, Group>();
  private readonly deadlines = new DeadlineQueue<Loan>((loan) => loan.ids.length > 0);
  private lastLoan = 0;
  private readonly records: RecordStore<z.infer<typeof groupChange>>;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly streams: Record<StreamName, Stream>,
    private readonly deadLetters: DeadLetters,
    private readonly clockSteps: ClockSteps,
  ) {
    clockSteps.stepped.on((stepMs) => this.shift(stepMs));
    this.records = new RecordStore(base.store, "groups");
    this.alarm = new Alarm(base.clock, () => this.catchUp());
    const stored = this.records.load(groupChange);
    for (const { table, value } of stored) if (table === "group" && value) this.add(value);
    const loans = stored.flatMap(({ table, value }) => (table === "loan" && value ? [value] : []));
    for (const loan of loans.sort((a, b) => (a.ids[0] ?? 0) - (b.ids[0] ?? 0))) {
      this.lastLoan = Math.max(this.lastLoan, Number(loan.id));
      this.byKey.get(loan.group)?.track(loan);
      this.watch(loan);
    }
  }

  get(stream: StreamName, name: string): Group | undefined {
    return this.byKey.get(groupKey(stream, name));
  }

  list(): Group[] {
    return [...this.byKey.values()];
  }

  furthestBehind(stream: StreamName): Group | undefined {
    let last: Group | undefined;
    for (const group of this.byKey.values()) {
      if (group.record.stream !== stream) continue;
      if (!last || group.oldestNeeded() < last.oldestNeeded()) last = group;
    }
    return last;
  }

  /** Makes the group if it is new, and gives it whichever of `terms` are set. */
  join(stream: StreamName, name: string, terms: Terms): void {
    const known = this.get(stream, name);
    if (!known && this.byKey.size >= MOST_GROUPS) {
      throw pastLimit("one more group", MOST_GROUPS, "groups. See: bus stream forget --help");
    }
    const { head, dropped } = this.streams[stream].chunks;
    const cursor = terms.fromNow ? head : dropped;
    const group = known ?? this.add({ stream, name, cursor, ...FIRST_TERMS });
    const { record } = group;
    const { ackWithinMs = record.ackWithinMs, maxTries = record.maxTries } = terms;
    if (known && ackWithinMs === record.ackWithinMs && maxTries === record.maxTries) return;
    Object.assign(record, { ackWithinMs, maxTries });
    this.saveGroup(group);
  }

  forget(group: Group): void {
    group.ackAll();
    this.byKey.delete(group.key);
    this.records.note({ table: "group", id: group.key, value: null });
    this.records.save();
    this.streams[group.record.stream].wakeReaders();
  }

  /** Offers a dead letter to its group again, with all its tries. */
  revive(group: Group, { id, text }: Line): void {
    const terms = { group: group.key, consumer: "(retried)", ids: [id], tries: 0, dueAt: 0, text };
    group.track(this.open(terms));
  }

  /** Recalls the loans that are overdue, and buries those that had their last try. Returns the time. */
  catchUp(): number {
    const { deadlines } = this;
    const now = this.clockSteps.now();
    for (let buried = 0; buried < BURIED_AT_ONCE; ) {
      const loan = deadlines.takeDue(now);
      const group = loan && this.byKey.get(loan.group);
      if (!group) break;
      if (loan.tries < group.record.maxTries) group.recall(loan);
      else buried += this.bury(group, loan);
    }
    this.alarm.within(deadlines.next() - now);
    return now;
  }

  open(terms: Omit<Loan, "id">): Loan {
    const loan = { id: String(++this.lastLoan), ...terms };
    this.saveLoan(loan);
    this.watch(loan);
    return loan;
  }

  saveLoan(loan: Loan): void {
    this.records.note({ table: "loan", id: loan.id, value: loan.ids.length > 0 ? loan : null });
    this.records.save();
    this.clockSteps.save();
  }

  saveGroup({ key, record }: Group): void {
    this.records.note({ table: "group", id: key, value: record });
    this.records.save();
  }

  close(): void {
    this.alarm.stop();
  }

  private add(record: GroupRecord): Group {
    const group = new Group(record, this.streams[record.stream], this);
    this.byKey.set(group.key, group);
    return group;
  }

  private shift(stepMs: number): void {
    this.deadlines.shift(stepMs);
    for (const loan of this.list().flatMap((group) => group.loans())) {
      loan.dueAt += stepMs;
      this.saveLoan(loan);
    }
  }

  private watch(loan: Loan): void {
    this.deadlines.add(loan.dueAt, loan);
    this.alarm.within(loan.dueAt - this.base.clock.wall());
  }

  /** Makes dead letters of the first entries of `loan`, and returns how many. */
  private bury(group: Group, loan: Loan): number {
    const ids = loan.ids.slice(0, BURIED_AT_ONCE);
    const texts = new Map([...group.linesOf({ ...loan, ids })].map(({ id, text }) => [id, text]));
    for (const id of ids) this.deadLetters.addEntry(group.record, id, loan.tries, texts.get(id));
    group.ack(ids);
    this.watch(loan);
    return ids.length;
  }
}
