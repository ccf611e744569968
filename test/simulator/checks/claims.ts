import { readDuration } from "../../../packages/base/core/duration.ts";
import { type CallRecord, codeOf, describe, isUnknown, resultOf } from "../history.ts";
import {
  areRivals,
  type Beliefs,
  type Grip,
  IN_FLIGHT_MS,
  inOneScope,
  keysOverlap,
  mayHaveTaken,
  nameOf,
  type Party,
} from "./beliefs.ts";

/** A server counts a ttl from when it asked, so it may call time up to one slow answer early. */
const EARLY_BY_MS = 7_000;

/** A server measures a step of its own clock to within this. */
const CLOCK_ERROR_MS = 250;

const at = (time: number) => time.toFixed(1);
/** One that came too late is stored together with the notice of its end. */
const isReal = ({ from, until }: Grip) => until - from > 0.01;

/** A rehearsal on a copy of the relay's files is a second relay, with a wait list and tokens of its own. */
const isFromCopy = ({ history }: Beliefs, { party, from: at }: Grip) =>
  party.shared && history.wasVisiting(party.machine, at - IN_FLIGHT_MS, at);

/** Each pair of grips that conflict, the earlier first. */
function* rivalGrips(beliefs: Beliefs) {
  const grips = beliefs.grips.filter(isReal);
  for (const [index, later] of grips.entries()) {
    // Nothing can protect a claim from a restored store that nobody has noticed.
    if (later.party.shared && beliefs.isInDoubt(later.from)) continue;
    for (const earlier of grips.slice(0, index)) {
      if (beliefs.wasSupplanted(earlier.party, later.from)) continue;
      if (areRivals(earlier.party, later.party)) yield [earlier, later];
    }
  }
}

export function* oneHolder(beliefs: Beliefs) {
  for (const [earlier, later] of rivalGrips(beliefs)) {
    if (later.from < Math.min(earlier.until, earlier.promisedUntil)) {
      yield `${nameOf(later.party)} got it at ${at(later.from)}, within the ttl of ${nameOf(earlier.party)}`;
    }
  }
}

/** A thread whose server is running hears of a loss before anyone else gains, and of a gain. */
export function* told(beliefs: Beliefs) {
  const { history, grips } = beliefs;
  for (const [earlier, later] of rivalGrips(beliefs)) {
    // A job acts only on a grant that it has confirmed, so the relay may take one back while it is away.
    if (earlier.granted && earlier.party.machine.isJob) continue;
    const isTimedByCopy = history.wasVisiting(earlier.party.machine, earlier.from, later.from);
    if (earlier.party.shared && isTimedByCopy) continue;
    const pastTtl = later.from >= earlier.promisedUntil;
    if (
      pastTtl &&
      later.from < earlier.until &&
      !history.wasOut(earlier.party.machine, later.from)
    ) {
      yield `${nameOf(later.party)} got it at ${at(later.from)}, and ${nameOf(earlier.party)} had not been told`;
    }
  }
  yield* localHoldersTold(beliefs);
  // The run ends by releasing whatever the relay and the servers say is held.
  for (const { party, from, until } of grips) {
    if (
      until === Infinity &&
      lastsTheRun(beliefs, party) &&
      !beliefs.wasSupplanted(party, Infinity)
    ) {
      yield `${nameOf(party)} has held it since ${at(from)}, and never heard that it is gone`;
    }
  }
  for (const { call, party, token } of settledHolders(beliefs)) {
    const knows = grips.some(
      (grip) => grip.party === party && grip.token === token && grip.from < call.end + 50,
    );
    if (party && !knows && !party.calls.some(isUnknown)) {
      yield `${nameOf(party)} holds it at ${at(call.end)}, and was never told`;
    }
  }
}

/** What was answered with success survives every crash: only a ttl, a lost store or a lost name ends it. */
export function* durable({ grips, history }: Beliefs) {
  for (const { party, askedAt, until, promisedUntil, lostTo } of grips) {
    const { machine, shared, key } = party;
    const slackMs = shared ? EARLY_BY_MS : CLOCK_ERROR_MS;
    if (!lostTo || lostTo === "FORCED" || until > promisedUntil - slackMs) continue;
    const storeLost = shared && history.losses.some((loss) => loss.at < until);
    const nameLost = (shared || lostTo === "OVERRULED") && history.wasDisplaced(machine, until);
    const misled =
      history.clockJumped(machine, until) && (shared || history.rebooted(machine, askedAt, until));
    const isRival = (call: CallRecord) =>
      call.op === "claim" &&
      call.input.shared &&
      call.machine !== machine &&
      call.start < until &&
      keysOverlap(String(call.input.resource), key);
    const gaveWay = lostTo === "OVERRULED" && history.calls.some(isRival);
    const gaveUp = history.givenUp.some((one) => one.machine === machine && one.at < until);
    // A rehearsal on the relay's files can pass for a rollback, which ends the claims of jobs alone.
    const since = Math.max(askedAt, history.filesRehearsedAt);
    const jobEnded = machine.isJob && history.startsOver.some((at) => since < at && at < until);
    if (!storeLost && !nameLost && !misled && !gaveWay && !gaveUp && !jobEnded) {
      yield `${nameOf(party)} claimed at ${at(askedAt)} and was ${lostTo} at ${at(until)}, within its ttl`;
    }
  }
}

/** A local holder hears when its ttl is over, whatever the clock shows, and of a shared holder. */
function* localHoldersTold({ grips, history }: Beliefs) {
  const { settledAt } = history;
  for (const { party, askedAt, from, until, granted } of grips) {
    if (party.shared) continue;
    const { machine, calls } = party;
    const [last, ...others] = calls.filter(({ start, end }) => end >= askedAt && start < until);
    // A grant's ttl starts again when it is confirmed.
    const since = Math.max(from, last?.end ?? 0);
    const due =
      since + 1.001 * (readDuration(String(last?.input.ttl)) ?? Infinity) + CLOCK_ERROR_MS;
    const isDue =
      !granted && others.length === 0 && resultOf(last ?? {})?.result === "held" && due < settledAt;
    if (isDue && until > due && settledAt < Infinity && !history.wasOut(machine, from, due)) {
      yield `${nameOf(party)} claimed at ${at(from)}, and still held it after its ttl`;
    }
    const rival = grips.find(
      (other) =>
        other.party.shared &&
        other.party.machine.server !== machine.server &&
        other.party.machine.name === other.party.machine.server &&
        keysOverlap(other.party.key, party.key) &&
        other.from < settledAt &&
        Math.min(other.until, other.promisedUntil) > settledAt,
    );
    if (rival && from < settledAt && until > settledAt && machine.name === machine.server) {
      yield `${nameOf(party)} was never told of ${nameOf(rival.party)}`;
    }
  }
}

/** A new store learns the last token from servers. Only its clock is above one that a job alone had. */
const wentWithAJob = ({ history }: Beliefs, { party, askedAt }: Grip, time: number) =>
  party.machine.isJob &&
  (history.hasWrongClock || history.clockJumps.length > 0) &&
  history.losses.some(({ at }) => askedAt < at && at < time);

export function* fenced(beliefs: Beliefs) {
  for (const [earlier, later] of rivalGrips(beliefs)) {
    const comparable = inOneScope(earlier.party, later.party) && !beliefs.isInDoubt(earlier.from);
    if (wentWithAJob(beliefs, earlier, later.from)) continue;
    if (comparable && earlier.until <= later.from && later.token <= earlier.token) {
      yield `${nameOf(later.party)} got token ${later.token} after ${earlier.token}`;
    }
  }
  for (const { party, token, from, askedAt } of beliefs.grips) {
    if (party.shared && beliefs.isInDoubt(from)) continue;
    const since = beliefs.askingSince(party, askedAt);
    const passed = beliefs.grips.find(
      (old) =>
        old.from < since &&
        old.token >= token &&
        inOneScope(old.party, party) &&
        !isFromCopy(beliefs, old) &&
        !wentWithAJob(beliefs, old, from),
    );
    if (passed && since < Infinity) {
      yield `${nameOf(party)} asked after token ${passed.token} was given, and got ${token}`;
    }
  }
}

export function* inTurn(beliefs: Beliefs) {
  const { grips, parties } = beliefs;
  const mayHaveQueued = (call: CallRecord) => call.input.wait && mayHaveTaken(call);
  for (const grant of grips.filter((grip) => grip.granted && !isFromCopy(beliefs, grip))) {
    const waits = grant.party.calls.filter(
      (call) => mayHaveQueued(call) && call.start < grant.from,
    );
    const queuedBy = Math.max(...waits.map(({ end }) => end));
    for (const { party, token, askedAt, from } of grips) {
      if (
        token > grant.token ||
        !areRivals(party, grant.party) ||
        !inOneScope(party, grant.party)
      ) {
        continue;
      }
      const since = beliefs.askingSince(party, askedAt);
      if (since > queuedBy && since < Infinity && !beliefs.isInDoubt(from)) {
        yield `${nameOf(party)} asked at ${at(since)}, and passed the waiting ${nameOf(grant.party)}`;
      }
    }
  }
  for (const party of parties.filter((one) => lastsTheRun(beliefs, one))) {
    const wait = party.calls.findLast((call) => resultOf(call)?.result === "waiting");
    if (!wait) continue;
    const ended =
      party.exits.some(({ end }) => end > wait.start) ||
      party.notices.some((n) => n.at > wait.start && ["GRANTED", "WAIT", "DOUBT"].includes(n.news));
    if (!ended) yield `${nameOf(party)} has waited since ${at(wait.end)}, and is stranded`;
  }
}

/** Once the link is back, whoever holds or waits was answered so, and has not let go since. */
export function* refusedMeansNothingHeld(beliefs: Beliefs) {
  const isEntitled = (party: Party | undefined, time: number) => {
    const completes = (exit: CallRecord) =>
      exit.end < time && (exit.answer?.ok || codeOf(exit) === "unavailable");
    return party?.calls.some(
      (call) =>
        mayHaveTaken(call) && !party.exits.some((exit) => completes(exit) && exit.start > call.end),
    );
  };
  for (const { call, party, name } of settledHolders(beliefs)) {
    if (!isEntitled(party, call.start)) {
      yield `${name} holds ${call.input.resource} at ${at(call.end)}, though it was refused or let go`;
    }
  }
}

export function* freshOrBlind(beliefs: Beliefs) {
  for (const call of beliefs.history.calls) {
    const { op, input, start, end, machine } = call;
    const result = resultOf(call);
    // A claim that the other scope kept out is answered on this server, and says so.
    const isBusy = result?.result === "busy" && !/SHARED|LOCALLY/.test(notesOf(call));
    if (!(op === "lease" && result) && !isBusy) continue;
    if (input.shared && beliefs.isInDoubt(end)) continue;
    const shown: number | undefined = result.claim?.token;
    for (const { party, token, from, until, promisedUntil } of beliefs.grips) {
      if (from > start || !inOneScope(party, { machine, shared: input.shared === true })) continue;
      const heldThroughout =
        Math.min(until, promisedUntil) > end && !beliefs.wasSupplanted(party, end);
      if (party.key === input.resource && heldThroughout && shown !== token) {
        yield `${describe(call)} did not show ${nameOf(party)}`;
      }
      const released = party.exits.some(
        (exit) => exit.start > from && exit.end < start && resultOf(exit)?.result === "released",
      );
      if (shown === token && released && keysOverlap(party.key, result.claim.resource)) {
        yield `${describe(call)} showed ${nameOf(party)}, which had been released`;
      }
    }
  }
}

const notesOf = ({ answer }: CallRecord) => (answer?.ok ? answer.notes.join() : "");

/** A twin or a job is switched off when the faults stop, and a scripted run may never wind down. */
const lastsTheRun = ({ history }: Beliefs, { machine }: Party) =>
  history.settledAt < Infinity && machine.name === machine.server && !machine.isJob;

/** The holders that leases named after everything had settled, but for those on a twin. */
function* settledHolders({ history, parties }: Beliefs) {
  for (const call of history.calls) {
    const claim = call.op === "lease" && call.start > history.settledAt && resultOf(call)?.claim;
    if (!claim) continue;
    const home = call.input.shared ? claim.holder_server : call.machine.name;
    if (!history.calls.some(({ machine }) => machine.name === home && !machine.isJob)) continue;
    const party = parties.find(
      ({ machine, thread, key, shared }) =>
        machine.name === home &&
        thread === claim.holder_thread &&
        key === claim.resource &&
        shared === call.input.shared,
    );
    yield { call, party, token: claim.token, name: `${claim.holder_thread}@${home}` };
  }
}
