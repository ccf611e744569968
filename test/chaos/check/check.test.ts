import { expect, test } from "vitest";
import type { Entry } from "../history.ts";
import { digestOf } from "../readings.ts";
import { check } from "./check.ts";

// Small histories, each with one thing wrong, and its nearest neighbour with nothing wrong.
// Thread `a` is on server `sa`, makes the attempt `a`, and each call takes 5 ms.

const call = (who: string, start: number) => ({
  thread: `${who}@s${who}`,
  attempt: who,
  key: "lock:k",
  shared: true,
  ttlMs: 1_000,
  start,
  end: start + 5,
});
const sight = (attempt?: string, token?: number) => ({
  holder: attempt ? { attempt, token } : null,
  waiters: [],
});
const claim = (who, at, result, more = {}) => ({
  type: "claim",
  ...call(who, at),
  result,
  ...more,
});
const holds = (who, at, token, more = {}) =>
  claim(who, at, "held", { sight: sight(who, token), ...more });
const waits = (who, at) => claim(who, at, "waiting", { maxWaitMs: 1_000 });
const release = (who, at, result = "released") => ({ type: "release", ...call(who, at), result });
const reads = (who, at, ...seen) => ({
  type: "lease",
  ...call(who, at),
  result: "read",
  sight: sight(...seen),
});
const told = (who, at, news, token?) => ({ type: "notice", ...call(who, at), at, news, token });
const send = (message, at, result = "sent") => ({
  type: "send",
  ...call("a", at),
  message,
  to: "b@sb",
  result,
});
const gets = (message, number, confirmed = true, thread = "b@sb") => ({
  type: "handover",
  thread,
  message,
  number,
  confirmed,
});
const wipe = {
  type: "fault",
  start: 10,
  end: 50,
  struck: { start: 10, end: 50 },
  replacesStore: true,
};
const kill = (target) => ({ ...wipe, replacesStore: false, target });
const local = (thread) => ({ shared: false, thread });

const task = { key: "CH-1@s1", title: "work" };
const adds = (at, result = "added") => ({ type: "add", ...call("p", at), ...task, result });
const takes = (who, at, token, more = {}) => ({
  type: "take",
  ...call(who, at),
  ...task,
  token,
  ...more,
});
const submits = (who, at, token, result = "accepted", more = {}) => ({
  type: "submit",
  ...call(who, at),
  ...task,
  verb: "done",
  token,
  value: who,
  result,
  ...more,
});
const catchesUp = (at) => ({ type: "catch-up", ...call("p", at) });
const doneBy = (value) => ({ ...task, state: "done", value });
const copy = (server, ...tasks) => ({ type: "copy", server, tasks });
const twiceDone = [
  submits("a", 500, 1),
  submits("b", 500, 2, "accepted", { key: "CH-2@s1" }),
  copy("s1", doneBy("a"), { ...doneBy("b"), key: "CH-2@s1" }),
];
const lateWipe = { ...wipe, start: 100, end: 300, struck: { start: 150, end: 200 } };

const row = (who, event, token, cause = null) => ({
  ...{ event, token, cause, resource: "lock:k" },
  ...{ thread: who, server: `s${who}`, reason: who },
});
const reading = (...rows) => ({
  type: "reading",
  count: rows.length,
  digest: digestOf(rows),
  rows,
});
const [begun, ended] = [row("a", "acquired", 1), row("a", "ended", 1, "released")];

const CASES: Record<string, { breaks: string; bad: object[]; good: object[] }> = {
  "a second holder before the ttl is over": {
    breaks: "One holder",
    bad: [holds("a", 0, 1), holds("b", 900, 2)],
    good: [holds("a", 0, 1), holds("b", 1_000, 2)],
  },
  "a local holder beside a shared one": {
    breaks: "One holder",
    bad: [holds("a", 0, 1), holds("b", 10, 1, local("b@sa"))],
    good: [holds("a", 0, 1), holds("b", 10, 1, local("b@sb"))],
  },
  "a second holder after a wipe, before the first is told": {
    breaks: "One holder",
    bad: [holds("a", 0, 1), wipe, holds("b", 20, 2), told("a", 40, "LOST")],
    good: [holds("a", 0, 1), wipe, told("a", 15, "LOST"), holds("b", 20, 2)],
  },
  "a token that falls": {
    breaks: "Fenced",
    bad: [holds("a", 0, 5), release("a", 10), holds("b", 20, 4, { key: "lock:other" })],
    good: [holds("a", 0, 5), release("a", 10), holds("b", 20, 6, { key: "lock:other" })],
  },
  "a claimant that passes a waiter": {
    breaks: "In turn",
    bad: [waits("a", 0), holds("b", 10, 2)],
    good: [waits("a", 0), release("a", 8, "left"), holds("b", 10, 2)],
  },
  "a grant that comes after a later claimant's": {
    breaks: "In turn",
    bad: [waits("a", 0), holds("b", 2_000, 2), told("a", 3_000, "GRANTED", 3)],
    good: [waits("a", 0), holds("b", 2_000, 2), told("a", 3_000, "GRANTED", 1)],
  },
  "a claim that the relay forgot": {
    breaks: "Durable",
    bad: [holds("a", 0, 1), told("a", 20, "LOST")],
    good: [holds("a", 0, 1), wipe, told("a", 20, "LOST")],
  },
  "a claim in doubt, though nothing struck its server": {
    breaks: "Durable",
    bad: [holds("a", 0, 1), kill("sb"), told("a", 900, "IN DOUBT")],
    good: [holds("a", 0, 1), kill("sa"), told("a", 900, "IN DOUBT")],
  },
  "a local claim that expires early": {
    breaks: "Durable",
    bad: [holds("a", 0, 1, local("a@sa")), { ...told("a", 500, "EXPIRED", 1), shared: false }],
    good: [holds("a", 0, 1, local("a@sa")), { ...told("a", 999, "EXPIRED", 1), shared: false }],
  },
  "a local claim that gives way to nobody": {
    breaks: "Durable",
    bad: [holds("a", 0, 1, local("a@sa")), { ...told("a", 50, "OVERRULED", 1), shared: false }],
    good: [
      holds("a", 0, 1, local("a@sa")),
      holds("b", 20, 1),
      { ...told("a", 50, "OVERRULED", 1), shared: false },
    ],
  },
  "a lease that names a holder who has not joined, and has released": {
    breaks: "Fresh or blind",
    bad: [holds("a", 0, 1), release("a", 10), reads("b", 20, "undisclosed", 1)],
    good: [holds("a", 0, 1), reads("b", 8, "undisclosed", 1), release("a", 20)],
  },
  "a release that finds nothing": {
    breaks: "Durable",
    bad: [holds("a", 0, 1), release("a", 20, "not_held")],
    good: [holds("a", 0, 1), release("a", 10, "unknown"), release("a", 20, "not_held")],
  },
  "a lease that names a holder who has released": {
    breaks: "Fresh or blind",
    bad: [holds("a", 0, 1), release("a", 10), reads("b", 20, "a", 1)],
    good: [holds("a", 0, 1), release("a", 10), reads("b", 12, "a", 1)],
  },
  "a lease that names an earlier holder, unless a take-over left its claim in an old store": {
    breaks: "Fresh or blind",
    bad: [holds("a", 0, 1), wipe, holds("b", 2_000, 2), reads("c", 4_000, "a", 1)],
    good: [
      holds("a", 0, 1),
      { ...wipe, start: 6, end: 8, replacesStore: false, displaces: true, target: "sa" },
      wipe,
      holds("b", 2_000, 2),
      reads("c", 4_000, "a", 1),
    ],
  },
  "a lease that misses the holder": {
    breaks: "Fresh or blind",
    bad: [holds("a", 0, 1), reads("b", 10)],
    good: [holds("a", 0, 1), reads("b", 3)],
  },
  "an orphan that outlives the reconnection": {
    breaks: "Refused means nothing held",
    bad: [claim("a", 0, "unavailable"), reads("a", 10, "a", 1), reads("b", 20, "a", 1)],
    good: [claim("a", 0, "unavailable"), reads("b", 10, "a", 1), reads("a", 20)],
  },
  "a message that is lost": {
    breaks: "Durable",
    bad: [send("m", 0)],
    good: [send("m", 0, "unknown")],
  },
  "a message that is stored twice": {
    breaks: "Once, in order",
    bad: [send("m", 0, "unavailable"), send("m", 10), gets("m", "x1", false), gets("m", "x2")],
    good: [send("m", 0, "unavailable"), send("m", 10), gets("m", "x1", false), gets("m", "x1")],
  },
  "a hand-over that is repeated": {
    breaks: "Once, in order",
    bad: [send("m", 0), gets("m", "x1"), gets("m", "x1")],
    good: [send("m", 0), gets("m", "x1")],
  },
  "a message that overtakes": {
    breaks: "Once, in order",
    bad: [send("m", 0), send("n", 10), gets("n", "x2"), gets("m", "x1")],
    good: [send("m", 0), send("n", 10), gets("m", "x1"), gets("n", "x2")],
  },
  "a refused message that arrives": {
    breaks: "Once, in order",
    bad: [send("m", 0, "refused"), gets("m", "x1")],
    good: [send("m", 0, "unknown"), gets("m", "x1")],
  },
  "a message for someone else": {
    breaks: "No impostor",
    bad: [send("m", 0), gets("m", "x1", true, "c@sc")],
    good: [send("m", 0), gets("m", "x1")],
  },
  "a second worker before the ttl is over": {
    breaks: "One worker",
    bad: [takes("a", 0, 1), takes("b", 900, 2)],
    good: [takes("a", 0, 1), takes("b", 1_000, 2)],
  },
  "a second worker in spite of a heartbeat": {
    breaks: "One worker",
    bad: [takes("a", 0, 1), takes("a", 500, 1), takes("b", 1_200, 2)],
    good: [
      takes("a", 0, 1),
      takes("a", 500, 1),
      submits("a", 600, 1, "accepted", { verb: "release" }),
      takes("b", 1_200, 2),
    ],
  },
  "a second worker after a wipe, before the first is told": {
    breaks: "One worker",
    bad: [takes("a", 0, 1), wipe, takes("b", 60, 2), told("a", 80, "LOST", 1)],
    good: [takes("a", 0, 1), wipe, told("a", 55, "LOST", 1), takes("b", 60, 2)],
  },
  "a release with a lease that was over": {
    breaks: "One worker",
    bad: [takes("b", 0, 2), submits("a", 10, 1, "accepted", { verb: "release" })],
    good: [takes("b", 0, 2), submits("a", 10, 1, "refused", { verb: "release" })],
  },
  "a late result that is accepted too": {
    breaks: "One result",
    bad: [submits("b", 0, 2), submits("a", 10, 1)],
    good: [submits("b", 0, 2), submits("a", 10, 1, "refused")],
  },
  "a finished task that is leased again": {
    breaks: "One result",
    bad: [submits("a", 0, 1), takes("b", 400, 2)],
    good: [submits("a", 0, 1), lateWipe, takes("b", 400, 2)],
  },
  "a second result after a wipe, though a copy had the first": {
    breaks: "One result",
    bad: [submits("a", 0, 1), catchesUp(120), lateWipe, submits("b", 400, 2)],
    good: [catchesUp(0), submits("a", 0, 1), lateWipe, catchesUp(310), submits("b", 400, 2)],
  },
  "two results with no wipe between them": {
    breaks: "One result",
    bad: [submits("a", 0, 1), submits("b", 20, 2), lateWipe],
    good: [submits("a", 0, 1), lateWipe, submits("b", 400, 2)],
  },
  "a result that gives way to another": {
    breaks: "One result",
    bad: [submits("a", 0, 1), submits("b", 10, 2, "unknown"), copy("s1", doneBy("b"))],
    good: [submits("a", 0, 1), submits("b", 10, 2, "unknown"), copy("s1", doneBy("a"))],
  },
  "a refused result that stands": {
    breaks: "One result",
    bad: [submits("a", 0, 1, "refused"), lateWipe, copy("s1", doneBy("a"))],
    good: [submits("a", 0, 1, "refused", { end: 400 }), lateWipe, copy("s1", doneBy("a"))],
  },
  "an added task that is gone": {
    breaks: "No task lost",
    bad: [adds(0), copy("s1")],
    good: [adds(0, "unknown"), copy("s1")],
  },
  "a task that is gone after a wipe, though a copy had it": {
    breaks: "No task lost",
    bad: [adds(0), catchesUp(10), lateWipe, copy("s1")],
    good: [adds(0), lateWipe, copy("s1")],
  },
  "a task that was added after the wipe, and is gone": {
    breaks: "No task lost",
    bad: [lateWipe, adds(210), copy("s1")],
    good: [lateWipe, adds(140), copy("s1")],
  },
  "a task that is never finished": {
    breaks: "No task lost",
    bad: [adds(0), lateWipe, copy("s1", { ...task, state: "in_progress" })],
    good: [adds(0), lateWipe, submits("a", 400, 1), copy("s1", doneBy("a"))],
  },
  "an add that is made twice": {
    breaks: "No task lost",
    bad: [adds(0), lateWipe, ...twiceDone],
    good: [{ ...adds(0), end: 400 }, lateWipe, ...twiceDone],
  },
  "a copy that differs": {
    breaks: "No task lost",
    bad: [submits("a", 0, 1), copy("s1", doneBy("a")), copy("s2")],
    good: [submits("a", 0, 1), copy("s1", doneBy("a")), copy("s2", doneBy("a"))],
  },
  "a holding that the history lacks": {
    breaks: "One history",
    bad: [lateWipe, holds("a", 400, 1), reading()],
    good: [holds("a", 0, 1), lateWipe, reading()],
  },
  "a wait that the history lacks": {
    breaks: "One history",
    bad: [waits("a", 0), reading()],
    good: [waits("a", 0), reading(row("a", "queued", null))],
  },
  "a release with another cause": {
    breaks: "One history",
    bad: [holds("a", 0, 1), release("a", 10), reading(begun, { ...ended, cause: "expired" })],
    good: [holds("a", 0, 1), release("a", 10), reading(begun, ended)],
  },
  "an entry that is there twice": {
    breaks: "One history",
    bad: [holds("a", 0, 1), reading(begun, ended, ended)],
    good: [holds("a", 0, 1), reading(begun, ended)],
  },
  "an entry that nobody asked for": {
    breaks: "One history",
    bad: [reading(begun)],
    good: [claim("a", 0, "unavailable"), reading(begun)],
  },
  "two servers with different histories": {
    breaks: "One history",
    bad: [holds("a", 0, 1), reading(ended), reading(begun, ended)],
    good: [holds("a", 0, 1), reading(begun), reading(begun, ended)],
  },
};

test.for(Object.entries(CASES))("the checker finds %s", ([, { breaks, bad, good }]) => {
  expect(check(bad as Entry[]).map(({ guarantee }) => guarantee)).toContain(breaks);
  expect(check(good as Entry[])).toEqual([]);
});
