import type { Message } from "../../local-server/messages/rows.ts";
import type { Answer } from "../../packages/base/protocol/answer.ts";
import type { HistoryRow } from "../../packages/base/protocol/operations/history.ts";
import type { Machine } from "./world/machine.ts";

// What the threads asked and heard, by true time. Checks read this, and no server's memory.

export type Input = Record<string, string | number | boolean | string[]>;

export interface CallRecord {
  machine: Machine;
  thread: string | null;
  op: string;
  input: Input;
  start: number;
  end: number;
  /** Absent if the server died first. */
  // biome-ignore lint/suspicious/noExplicitAny: each check knows the shape of its operation's result
  answer?: Answer<any>;
  /** For a `recv`: whether the server confirmed that it has recorded the hand-over. */
  confirmed?: boolean;
}

export interface Spell {
  machine: Machine;
  from: number;
  until: number;
}

export class History {
  /** In the order they started. */
  readonly calls: CallRecord[] = [];
  /** Each message and notice, when it reached a disk. */
  readonly stored: { machine: Machine; at: number; message: Message }[] = [];
  /** When a local server could tell its threads nothing. */
  readonly outages: Spell[] = [];
  /** When a machine was pointed at a copy of the relay's files that it could not tell from a move. */
  readonly visits: Spell[] = [];
  readonly clockJumps: { machine: Machine; at: number }[] = [];
  /** Whether any clock was ever set to another time than the true one. */
  hasWrongClock = false;
  readonly reboots: { machine: Machine; at: number }[] = [];
  /** Each loss of the relay's store. A restored one passes for current until it is noticed. */
  readonly losses: { at: number; noticedAt: number; backupAt: number }[] = [];
  /** When a rehearsal first began on a copy of the relay's files. */
  filesRehearsedAt = Infinity;
  /** When the live relay took its store for one that was put back, rightly or not. */
  readonly startsOver: number[] = [];
  /** When each task's title, and each result, first reached the disk of a server that lasts the run. */
  readonly copied = new Map<string, number>();
  /**
   * When a home may have lost its name or its place: to a take-over, to a copy of itself that the
   * relay let in, or by being pointed at a rehearsal.
   */
  readonly displaced: { machine: Machine; at: number; byCopy?: boolean }[] = [];
  /** Each edit of a file, with how its machine's clock was set. */
  readonly edits: { machine: Machine; thread: string; file: string; offsetMs: number }[] = [];
  /** The frames for a relay in which a message's text could be read. */
  readonly leaks: string[] = [];
  /** When a job gave up a claim because the relay did not answer. */
  readonly givenUp: { machine: Machine; at: number }[] = [];
  /** Each time that the shared history was read to its start, and the call for its first page. */
  readonly readings: { first: CallRecord; rows: HistoryRow[] }[] = [];
  /** Exceptions, and relays that gave up. */
  readonly surprises: string[] = [];
  /** From here on there are no faults, and every server has had time to reconnect. */
  settledAt = Infinity;

  wasOut(machine: Machine, from: number, until = from) {
    return this.outages.some((o) => o.machine === machine && o.from <= until && from <= o.until);
  }

  wasVisiting(machine: Machine, from: number, until: number) {
    return this.visits.some(
      (one) => one.machine === machine && one.from < until && from < one.until,
    );
  }

  wasDisplaced(machine: Machine, before = Infinity) {
    return this.displaced.some((one) => one.machine === machine && one.at < before);
  }

  rebooted(machine: Machine, from: number, until: number) {
    return this.reboots.some((one) => one.machine === machine && from < one.at && one.at < until);
  }

  clockJumped(machine: Machine, before = Infinity) {
    return this.clockJumps.some((jump) => jump.machine === machine && jump.at < before);
  }
}

export const resultOf = ({ answer }: CallRecord) => (answer?.ok ? answer.result : undefined);

export const codeOf = ({ answer }: CallRecord) =>
  answer?.ok === false ? answer.error.code : undefined;

/** The server died or lost its disk, so the call may or may not have happened. */
export const isUnknown = (call: CallRecord) => !call.answer || codeOf(call) === "internal";

export function describe({ machine, thread, op, input, start }: CallRecord) {
  return `${op} ${JSON.stringify(input)} by ${thread}@${machine.name} at ${start.toFixed(1)}`;
}
