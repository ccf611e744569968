import { DeadlineQueue, parseDuration, pastLimit, SECOND } from "../../packages/base/core/index.ts";
import type { InputOf, StreamName } from "../../packages/base/protocol/index.ts";
import { Alarm } from "../../packages/base/system/index.ts";
import { type ClockSteps, type Foundation, needsWideKey } from "../base/index.ts";
import { Table } from "../store/index.ts";
import type { DeadLetters } from "./dead-letters.ts";
import {
  Group,
  type GroupRecord,
  type GroupStorage,
  groupRecord,
  type PendingBatch,
  pendingBatch,
} from "./group.ts";
import type { Stream } from "./stream.ts";

const MOST_GROUPS = 1_000;
const DEFAULTS = { ackWithinMs: 30 * SECOND, maxTries: 5 };
/** How many entries become dead letters before other work gets a turn. */
const DEAD_LETTERS_AT_ONCE = 64;

/** The consumer groups of both streams. */
export class Groups implements GroupStorage {
  private readonly byName = new Map<string, Group>();
  private readonly records: Table<GroupRecord>;
  private readonly batches: Table<PendingBatch>;
  private readonly deadlines = new DeadlineQueue<PendingBatch>((one) => one.entryIds.length > 0);
  private lastBatch = 0;
  private readonly alarm: Alarm;

  constructor(
    private readonly base: Foundation,
    private readonly streams: Record<StreamName, Stream>,
    private readonly deadLetters: DeadLetters,
    private readonly clockSteps: ClockSteps,
  ) {
    clockSteps.stepped.on((stepMs) => this.shift(stepMs));
    this.records = new Table(base.store, "consumer_groups", groupRecord, ["stream", "name"]);
    this.batches = new Table(base.store, "pending_batches", pendingBatch, ["id"]);
    this.alarm = new Alarm(base.clock, () => this.catchUp());
    for (const record of this.records.values()) this.add(record);
    const firstOf = ({ entryIds }: PendingBatch): number => entryIds[0] ?? 0;
    for (const batch of this.batches.values().sort((a, b) => firstOf(a) - firstOf(b))) {
      this.lastBatch = Math.max(this.lastBatch, batch.id);
      this.get(batch.stream, batch.groupName)?.track(batch);
      this.watch(batch);
    }
  }

  get(stream: StreamName, name: string): Group | undefined {
    return this.byName.get(`${stream} ${name}`);
  }

  list(): Group[] {
    return [...this.byName.values()];
  }

  furthestBehind(stream: StreamName): Group | undefined {
    let last: Group | undefined;
    for (const group of this.byName.values()) {
      if (group.record.stream !== stream) continue;
      if (!last || group.oldestNeeded() < last.oldestNeeded()) last = group;
    }
    return last;
  }

  /** Makes the group if it is new, and gives it whichever settings the call has. */
  join(input: InputOf<"stream.consume">, mayChange: boolean): void {
    const { stream, group: name, ack_within: ackWithin } = input;
    const givenMs = ackWithin === undefined ? undefined : parseDuration("--ack-within", ackWithin);
    const known = this.get(stream, name);
    if (!known && this.byName.size >= MOST_GROUPS) {
      throw pastLimit("one more group", MOST_GROUPS, "groups. See: bus stream forget --help");
    }
    const { head, dropped } = this.streams[stream].table;
    const cursor = input.from_now ? head : dropped;
    const { record } = known ?? this.add({ stream, name, cursor, ...DEFAULTS });
    const ackWithinMs = givenMs ?? record.ackWithinMs;
    const maxTries = input.max_tries ?? record.maxTries;
    if (known && ackWithinMs === record.ackWithinMs && maxTries === record.maxTries) return;
    if (known && !mayChange) throw needsWideKey(`a change to the settings of the group ${name}`);
    this.saveGroup(Object.assign(record, { ackWithinMs, maxTries }));
  }

  /** Makes a group that the server reads itself. */
  create(record: GroupRecord): void {
    this.saveGroup(this.add(record).record);
  }

  forget(group: Group): void {
    const { stream, name } = group.record;
    group.ackAll();
    this.byName.delete(`${stream} ${name}`);
    this.records.delete(stream, name);
    this.streams[stream].wakeReaders();
  }

  /** Redelivers each overdue batch, or makes dead letters of it after its last try. Returns the time. */
  catchUp(): number {
    const { deadlines } = this;
    const now = this.clockSteps.now();
    for (let dead = 0; dead < DEAD_LETTERS_AT_ONCE; ) {
      const batch = deadlines.takeDue(now);
      const group = batch && this.get(batch.stream, batch.groupName);
      if (!group) break;
      if (batch.tries < group.record.maxTries) group.redeliver(batch);
      else dead += this.giveUp(group, batch);
    }
    this.alarm.within(deadlines.next() - now);
    return now;
  }

  addBatch(given: Omit<PendingBatch, "id">): PendingBatch {
    const batch = { id: ++this.lastBatch, ...given };
    this.saveBatch(batch);
    this.watch(batch);
    return batch;
  }

  saveBatch(batch: PendingBatch): void {
    if (batch.entryIds.length > 0) this.batches.set(batch);
    else this.batches.delete(batch.id);
    this.clockSteps.save();
  }

  saveGroup(record: GroupRecord): void {
    this.records.set(record);
  }

  close(): void {
    this.alarm.stop();
  }

  private add(record: GroupRecord): Group {
    const group = new Group(record, this.streams[record.stream], this);
    this.byName.set(`${record.stream} ${record.name}`, group);
    return group;
  }

  private shift(stepMs: number): void {
    this.deadlines.shift(stepMs);
    for (const batch of this.batches.values()) {
      batch.dueAt += stepMs;
      this.saveBatch(batch);
    }
  }

  private watch(batch: PendingBatch): void {
    this.deadlines.add(batch.dueAt, batch);
    this.alarm.within(batch.dueAt - this.base.clock.wall());
  }

  /** Makes dead letters of the first entries of `batch`, and returns how many. */
  private giveUp(group: Group, batch: PendingBatch): number {
    const ids = batch.entryIds.slice(0, DEAD_LETTERS_AT_ONCE);
    for (const id of ids) {
      const [entry] = group.entriesOf(batch, [id]);
      this.deadLetters.addEntry(group.record, id, batch.tries, entry);
    }
    group.ack(ids);
    this.watch(batch);
    return ids.length;
  }
}
