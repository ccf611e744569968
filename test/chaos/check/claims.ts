import { UNDISCLOSED } from "../../../packages/base/core/claims/sharing.ts";
import {
  type Claim,
  type Entry,
  type Fault,
  groupBy,
  type Lease,
  type Sight,
  serverOf,
  type Violation,
} from "../history.ts";
import { type Attempt, attemptsIn, type Span } from "./attempts.ts";
import { recordsOver } from "./timeline.ts";

type Read = (Claim | Lease) & { sight: Sight };
type Found = Generator<Violation>;

interface Facts {
  history: Entry[];
  attempts: Map<string, Attempt>;
  spans: Span[];
  /** Every answer that said who holds a key. */
  reads: Read[];
}

/** A server measures a step of its clock to within this. */
const CLOCK_ERROR_MS = 250;

const scopeOf = (of: { shared: boolean; thread: string }) =>
  of.shared ? "shared" : serverOf(of.thread);
const lockOf = (of: { shared: boolean; thread: string; key: string }) => `${scopeOf(of)} ${of.key}`;
const tokenOf = ({ sight }: Read) => sight.holder?.token ?? 0;
const story = ({ claims, releases, notices }: Attempt) => [...claims, ...releases, ...notices];

export function* checkClaims(history: Entry[]): Found {
  const attempts = attemptsIn(history);
  const spans = [...attempts.values()].flatMap((attempt) => attempt.spans);
  const reads = withAttempts(
    history.filter((entry): entry is Read => "sight" in entry && !!entry.sight),
  );
  const facts = { history, attempts, spans, reads };
  const checks = [oneHolder, fenced, inTurn, durable, endsLocallyForCause, fresh, nothingHeld];
  for (const check of checks) yield* check(facts);
}

/** A thread that has not joined keeps its reason, which is its attempt. Its token tells instead. */
function withAttempts(reads: Read[]): Read[] {
  const byToken = new Map<number, string>();
  for (const read of reads.filter(({ shared }) => shared)) {
    const { holder } = read.sight;
    const attempt = read.result === "held" ? read.attempt : holder?.attempt;
    if (holder && attempt && attempt !== UNDISCLOSED) byToken.set(holder.token, attempt);
  }
  return reads.map((read) => {
    const { holder } = read.sight;
    if (holder?.attempt !== UNDISCLOSED) return read;
    const attempt = byToken.get(holder.token) ?? UNDISCLOSED;
    return { ...read, sight: { ...read.sight, holder: { ...holder, attempt } } };
  });
}

function* oneHolder({ spans }: Facts): Found {
  for (const ofKey of groupBy(spans, ({ attempt }) => attempt.key).values()) {
    let open: Span[] = [];
    for (const span of ofKey.sort((a, b) => a.from - b.from)) {
      if (span.until <= span.from) continue;
      const { attempt } = span;
      open = open.filter(({ until }) => until > span.from);
      for (const { attempt: other } of open) {
        const rivals =
          (attempt.shared && other.shared) || serverOf(attempt.thread) === serverOf(other.thread);
        if (!rivals || other.thread === attempt.thread) continue;
        const what = `${other.thread} and ${attempt.thread} both held ${attempt.key}`;
        yield { guarantee: "One holder", what, evidence: [...story(other), ...story(attempt)] };
      }
      open.push(span);
    }
  }
}

/** A token is one attempt's, and is above all that anyone saw before that attempt began. */
function* fenced({ attempts, reads }: Facts): Found {
  for (const ofScope of groupBy(reads, scopeOf).values()) {
    const greatestBefore = recordsOver(ofScope, ({ end }) => end, tokenOf);
    const owners = new Map<number, string>();
    for (const read of ofScope) {
      const { holder } = read.sight;
      const attempt = holder && attempts.get(holder.attempt);
      if (!holder || !attempt || owners.get(holder.token) === holder.attempt) continue;
      const earlier = greatestBefore(attempt.first.start);
      if (owners.has(holder.token) || (earlier && tokenOf(earlier) >= holder.token)) {
        const what = `token ${holder.token} is not above every earlier one`;
        yield { guarantee: "Fenced", what, evidence: [earlier, read] };
      }
      owners.set(holder.token, holder.attempt);
    }
  }
}

/** Whoever was told that it waits is served before anyone who asks after that. */
function* inTurn({ attempts }: Facts): Found {
  const grantOf = ({ notices }: Attempt) => notices.find(({ news }) => news === "GRANTED");
  for (const ofLock of groupBy(attempts.values(), lockOf).values()) {
    let waiters: Attempt[] = [];
    for (const later of ofLock.sort((a, b) => a.first.start - b.first.start)) {
      waiters = waiters.filter((w) => (w.releases[0]?.start ?? Infinity) > later.first.start);
      const [span] = later.spans;
      for (const waiter of span ? waiters : []) {
        const { start, end, ttlMs, maxWaitMs = 0 } = waiter.first;
        if (end >= later.first.start) continue;
        const granted = grantOf(waiter)?.token;
        // A grant that its thread never heard of may have come, and run out.
        const surelyWaitsUntil = Math.min(
          start + Math.min(ttlMs, maxWaitMs) - 2,
          waiter.releases[0]?.start ?? Infinity,
          waiter.notices[0]?.at ?? Infinity,
        );
        if (granted ? granted < span.token : surelyWaitsUntil <= span.from) continue;
        const what = `${later.thread} passed ${waiter.thread} for ${later.key}`;
        yield { guarantee: "In turn", what, evidence: [...story(waiter), ...story(later)] };
      }
      if (later.first.result === "waiting") waiters.push(later);
    }
  }
}

/** Whether the attempt's server was pointed away from the relay, at some time up to `until`. */
function displacedIn(history: Entry[]) {
  const faults = history.filter(
    (entry): entry is Fault => entry.type === "fault" && !!entry.displaces,
  );
  return ({ thread, shared, first }: Attempt, until: number) =>
    shared &&
    faults.some(
      ({ target, start, end }) => target === serverOf(thread) && start < until && end > first.start,
    );
}

/**
 * Unless the store was replaced or its server displaced, a holding lasts until its release or its ttl.
 * One that a fault of its server left in doubt may be given up early, like any that is cut off.
 */
function* durable({ history, spans }: Facts): Found {
  const faults = history.filter((entry) => entry.type === "fault");
  const wasDisplaced = displacedIn(history);
  for (const { attempt, from, until, due } of spans) {
    const lost = attempt.notices.find(
      ({ news, at }) => (news === "LOST" || news === "IN DOUBT") && at === until,
    );
    const denied = [...attempt.claims, ...attempt.releases].find(
      ({ result, start, end }) =>
        result === "not_held" &&
        start > from &&
        end < attempt.first.start + attempt.first.ttlMs - 2 &&
        // A repeated release may find its own work done, and a server gives up a claim early.
        start <= (attempt.releases[0]?.start ?? Infinity) &&
        !attempt.notices.some(({ news }) => news === "EXPIRED" || news === "OVERRULED"),
    );
    const endedAt = lost && until < due ? until : denied?.end;
    if (endedAt === undefined || wasDisplaced(attempt, endedAt)) continue;
    const wasInDoubt = attempt.notices.some(({ news }) => news === "IN DOUBT");
    const excuses = ({ replacesStore, target, start, end }: Fault) =>
      (replacesStore || (wasInDoubt && target === serverOf(attempt.thread))) &&
      start < endedAt &&
      end > attempt.first.start;
    if (attempt.shared && faults.some(excuses)) continue;
    const what = `${attempt.thread} lost ${attempt.key} before its time`;
    yield { guarantee: "Durable", what, evidence: story(attempt) };
  }
}

/** A local holding ends at its ttl, whatever the clock shows, or for a shared one elsewhere. */
function* endsLocallyForCause({ attempts, spans }: Facts): Found {
  const shared = groupBy(
    [...attempts.values()].filter((attempt) => attempt.shared),
    ({ key }) => key,
  );
  for (const { attempt, token, due } of spans.filter(({ attempt }) => !attempt.shared)) {
    const { thread, key, notices } = attempt;
    const end = notices.find((notice) => notice.token === token && notice.news !== "GRANTED");
    if (!end) continue;
    const isRival = (other: Attempt) =>
      serverOf(other.thread) !== serverOf(thread) && other.first.start < end.at + 1;
    const isEarly = end.news === "EXPIRED" && end.at < due - CLOCK_ERROR_MS;
    if (isEarly || (end.news === "OVERRULED" && !shared.get(key)?.some(isRival))) {
      const what = `${thread} lost its local ${key} for no cause`;
      yield { guarantee: "Durable", what, evidence: story(attempt) };
    }
  }
}

/** Whether a take-over left the attempt's claim behind, and an old copy of the store then revived it. */
function revivedIn(history: Entry[]) {
  const wasDisplaced = displacedIn(history);
  const replacements = history.filter(
    (entry): entry is Fault => entry.type === "fault" && entry.replacesStore,
  );
  return (attempt: Attempt | undefined, by: number) =>
    attempt && replacements.some(({ start }) => start < by && wasDisplaced(attempt, start));
}

function* fresh({ history, attempts, spans, reads }: Facts): Found {
  const wasRevived = revivedIn(history);
  const spansByLock = groupBy(spans, ({ attempt }) => lockOf(attempt));
  for (const [lock, ofLock] of groupBy(reads, lockOf)) {
    const newestBefore = recordsOver(ofLock, ({ end }) => end, tokenOf);
    const longestBefore = recordsOver(
      spansByLock.get(lock) ?? [],
      ({ from }) => from,
      ({ until }) => until,
    );
    for (const read of ofLock) {
      const { holder } = read.sight;
      const stale = (why: string, proof: unknown[]) => ({
        guarantee: "Fresh or blind",
        what: `${read.thread} read ${read.key} as ${holder?.attempt ?? "free"}, ${why}`,
        evidence: [...proof, read],
      });
      const span = longestBefore(read.start);
      if (span && span.until > read.end && holder?.attempt !== span.attempt.id) {
        yield stale(`while ${span.attempt.id} held it`, story(span.attempt));
      }
      if (!holder || wasRevived(attempts.get(holder.attempt), read.end)) continue;
      const newest = newestBefore(read.start);
      if (newest && tokenOf(newest) > holder.token) yield stale("after a later holder", [newest]);
      const release = attempts.get(holder.attempt)?.releases.at(-1);
      if (release?.result === "released" && release.end < read.start) {
        yield stale("after its release", [release]);
      }
    }
  }
}

/** After rc 69 on a claim or a release, the attempt is gone once its server has its link back. */
function* nothingHeld({ history, attempts, reads }: Facts): Found {
  const wasDisplaced = displacedIn(history);
  const shared = reads.filter((read) => read.shared);
  const byServer = groupBy(shared, ({ thread }) => serverOf(thread));
  const lastAnsweredBefore = new Map(
    [...byServer].map(([server, own]) => [
      server,
      recordsOver(
        own,
        ({ end }) => end,
        ({ start }) => start,
      ),
    ]),
  );
  const reported = new Set<string>();
  for (const read of shared) {
    for (const id of [read.sight.holder?.attempt ?? "", ...read.sight.waiters]) {
      const attempt = attempts.get(id);
      const refusal = [attempt?.first, attempt?.releases.at(-1)].find(
        (call) => call?.result === "unavailable",
      );
      if (!attempt || !refusal || reported.has(id) || wasDisplaced(attempt, read.end)) continue;
      const linkBack = lastAnsweredBefore.get(serverOf(attempt.thread))?.(read.start);
      if (!linkBack || linkBack.start < refusal.end) continue;
      reported.add(id);
      const what = `${attempt.thread} still had ${attempt.key} after rc 69`;
      yield { guarantee: "Refused means nothing held", what, evidence: [refusal, linkBack, read] };
    }
  }
}
