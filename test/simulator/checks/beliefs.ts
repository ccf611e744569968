import { readDuration } from "../../../packages/base/core/duration.ts";
import { overlaps } from "../../../packages/base/core/resources/overlap.ts";
import { type CallRecord, codeOf, type History, isUnknown, resultOf } from "../history.ts";
import { PATHS } from "../world/clone.ts";
import type { Machine } from "../world/machine.ts";

// What each thread is entitled to believe about claims, from its own calls and notices alone.

/** The longest that a request or its answer can be on its way. */
export const IN_FLIGHT_MS = 15_000;

/** One thread's dealings with one resource in one scope. */
export interface Party {
  machine: Machine;
  thread: string;
  key: string;
  shared: boolean;
  calls: CallRecord[];
  /** Its calls that let go: a release, a leave, or its archiving. */
  exits: CallRecord[];
  notices: { at: number; news: string; token: number }[];
}

/** A thread has heard that it holds a claim, and has no reason to think otherwise until `until`. */
export interface Grip {
  party: Party;
  token: number;
  /** When it asked, or for a grant when it heard. */
  askedAt: number;
  from: number;
  until: number;
  /** When its ttl could end at the soonest. Only a claim's own answer says. */
  promisedUntil: number;
  /** The notice that ended it, if one did. */
  lostTo: string | undefined;
  granted: boolean;
}

export const nameOf = ({ thread, machine, key, shared }: Party) =>
  `${thread}@${machine.name} (${key}, ${shared ? "shared" : "local"})`;

export const keysOverlap = (a: string, b: string) =>
  a in PATHS ? PATHS[a].some((file) => PATHS[b]?.includes(file)) : overlaps({ key: a }, { key: b });

export const inOneScope = (a: Pick<Party, "shared" | "machine">, b: typeof a) =>
  a.shared === b.shared && (a.shared || a.machine === b.machine);

/** Two threads that may not both hold: in one scope, or in both scopes on one server. */
export const areRivals = (a: Party, b: Party) =>
  (a.machine === b.machine ? a.thread !== b.thread : a.shared && b.shared) &&
  keysOverlap(a.key, b.key);

/** The claims that may have left the thread holding or waiting. One that got rc 69 may not. */
export const mayHaveTaken = (call: CallRecord) =>
  call.op === "claim" && (isUnknown(call) || ["held", "waiting"].includes(resultOf(call)?.result));

/** Clocks may tick a thousandth apart. */
const ttlEnd = ({ start, input }: CallRecord) =>
  start + 0.999 * (readDuration(String(input.ttl)) ?? 0) - 1;

export class Beliefs {
  readonly parties: Party[];
  /** By `from`. */
  readonly grips: Grip[];
  private readonly forces: CallRecord[];
  private readonly hasTwin: boolean;

  constructor(readonly history: History) {
    this.forces = history.calls.filter(({ input }) => input.force);
    this.hasTwin = history.calls.some(
      ({ machine, input }) => machine.name !== machine.server && input.take_over,
    );
    this.parties = partiesIn(history);
    this.grips = this.parties.flatMap((party) => this.gripsOf(party));
    this.grips.sort((a, b) => a.from - b.from);
  }

  /** When the earliest claim started that could still have been alive at `time`. */
  askingSince({ calls, exits }: Party, time: number) {
    const cleared = exits.filter((exit) => exit.answer?.ok && !exit.input.force && exit.end < time);
    const isAlive = (call: CallRecord) =>
      mayHaveTaken(call) && !cleared.some(({ start }) => call.end < start);
    return calls.find(isAlive)?.start ?? Infinity;
  }

  /**
   * A copy that the relay could not tell from its original can end that one's shared claims. And a
   * store that is new, or taken for an old copy, knows nothing of a job that is dead or frozen.
   */
  wasSupplanted({ machine, shared }: Party, time: number) {
    const { displaced, losses, startsOver } = this.history;
    const isLost = losses.some(({ at }) => at < time) || startsOver.some((at) => at < time);
    if (machine.isJob && isLost && this.history.wasOut(machine, time)) return true;
    return (
      shared && displaced.some((one) => one.byCopy && one.machine === machine && one.at < time)
    );
  }

  /**
   * Whether old claims may have gone unprotected: a restored store passes for current until it is
   * noticed, and a new one waits for each name, but not for a second home under it.
   */
  isInDoubt(time: number) {
    return this.history.losses.some(
      ({ at, noticedAt }) =>
        time > at && (this.hasTwin || (noticedAt > at && time < noticedAt + IN_FLIGHT_MS)),
    );
  }

  private gripsOf(party: Party) {
    const grips: Grip[] = [];
    for (const call of party.calls) {
      const { result, claim, state, token } = resultOf(call) ?? {};
      if (state === "held") grips.push(this.grip(party, token, call.start, call.end, 0));
      if (result !== "held" && result !== "contended") continue;
      const promised = call.op === "claim" && result === "held" ? ttlEnd(call) : 0;
      grips.push(this.grip(party, claim.token, call.start, call.end, promised));
    }
    for (const { at, news, token } of party.notices) {
      if (news === "GRANTED") grips.push({ ...this.grip(party, token, at, at, 0), granted: true });
    }
    return grips;
  }

  private grip(party: Party, token: number, askedAt: number, from: number, promised: number): Grip {
    const mayFollow = (call: CallRecord) => call.end > askedAt;
    const loss = party.notices.find(({ at, news, token: lost }) =>
      // The loss of a claim that was in doubt has no token, and ends whatever was answered before.
      news === "DOUBT"
        ? at > from
        : at > askedAt &&
          lost === token &&
          ["EXPIRED", "LOST", "OVERRULED", "FORCED"].includes(news),
    );
    // Its holder is told of a forced release, but only afterwards.
    const forces = this.forces.filter(
      (call) =>
        call.input.resource === party.key &&
        inOneScope(party, { machine: call.machine, shared: call.input.shared === true }) &&
        call.end > from - IN_FLIGHT_MS &&
        (isUnknown(call) || codeOf(call) === "unavailable" || resultOf(call)?.forced_from),
    );
    const lettingGo = [...party.exits.filter(mayFollow), ...forces].map(({ start }) => start);
    const until = Math.min(loss?.at ?? Infinity, ...lettingGo);
    // Claiming again may shorten the ttl, even if that call got no answer.
    const renewals = party.calls.filter(
      (call) => call.op === "claim" && call.end > askedAt - IN_FLIGHT_MS,
    );
    const promisedUntil = Math.min(promised, ...renewals.map(ttlEnd));
    const lostTo = loss?.at === until ? loss.news : undefined;
    return { party, token, askedAt, from, until, promisedUntil, lostTo, granted: false };
  }
}

function partiesIn({ calls, stored }: History) {
  const parties = new Map<string, Party>();
  const partyOf = (machine: Machine, thread: string, key: string, shared: boolean) => {
    const id = `${machine.name} ${thread} ${key} ${shared}`;
    const party = parties.get(id) ?? {
      machine,
      thread,
      key,
      shared,
      calls: [],
      exits: [],
      notices: [],
    };
    parties.set(id, party);
    return party;
  };
  for (const call of calls) {
    const { machine, thread, op, input } = call;
    if (thread === null || !["claim", "heartbeat", "release", "watch"].includes(op)) continue;
    const party = partyOf(machine, thread, String(input.resource), input.shared === true);
    // Forcing out another's claim leaves the caller's own wait as it is.
    if (op !== "release") party.calls.push(call);
    else if (!resultOf(call)?.forced_from) party.exits.push(call);
  }
  for (const { machine, at, message } of stored) {
    if (message.sender !== "bus" || message.kind === "note") continue;
    const { resource, scope, reason, token } = JSON.parse(message.fields);
    const worded = reason
      .replace("LOST: your claim was local", "OVERRULED")
      .replace("LOST: this server stopped", "DOUBT");
    const news = /^[A-Z]*/.exec(worded)?.[0] ?? "";
    const party = partyOf(machine, message.recipient, resource, scope === "shared");
    party.notices.push({ at, news, token: Number(token) });
  }
  for (const call of calls.filter(({ op }) => op === "leave" || op === "thread.archive")) {
    // A thread that has not joined leaves nothing.
    if (resultOf(call)?.left === false) continue;
    for (const { machine, thread, shared, exits } of parties.values()) {
      const ends =
        call.op === "leave" ? shared && call.thread === thread : call.input.thread === thread;
      if (ends && machine === call.machine) exits.push(call);
    }
  }
  // A copy starts with claims that none of its own calls made.
  return [...parties.values()].filter(({ machine }) => !machine.isCopy);
}
