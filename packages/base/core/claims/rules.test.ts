import fc from "fast-check";
import { expect, test } from "vitest";
import { MINUTE } from "../duration.ts";
import { overlaps } from "../resources/overlap.ts";
import type { Resource } from "../resources/resource.ts";
import type { Holding, Waiter } from "./records.ts";
import { claim, evict, heartbeat, release } from "./rules.ts";
import { Step } from "./step.ts";
import { ClaimTable } from "./table.ts";

const named = (key: string, extent?: Resource["extent"]): Resource => ({
  key,
  spelled: key,
  extent,
});
const RESOURCES = [
  ...["lock:a", "lock:b", "pr:1", "pr:x/y#1", "pr:x/z#1"].map((key) => named(key)),
  named("path:/r/src", { shape: "directory" }),
  named("path:/r/src/a.ts", { shape: "file" }),
  named("path:/r/src/b.md", { shape: "file" }),
  named("path:/r/**/*.ts", { shape: "glob", pattern: "**/*.ts" }),
];

const command = fc.record({
  verb: fc.constantFrom(
    "claim",
    "wait",
    "wait",
    "wait",
    "heartbeat",
    "release",
    "release",
    "force",
    "evict",
  ),
  owner: fc.constantFrom("a", "b", "c", "d", "e"),
  resource: fc.constantFrom(...RESOURCES),
  minutes: fc.integer({ min: 1, max: 40 }),
  // The clock may be set back.
  elapse: fc.constantFrom(0, 0, 0, 1, 5, 15, -3),
});
type Command = typeof command extends fc.Arbitrary<infer T> ? T : never;

function perform(step: Step, { verb, owner, resource, minutes }: Command) {
  const request = { ...resource, owner, reason: "r", ttlMs: minutes * MINUTE };
  if (verb === "claim" || verb === "wait") {
    return claim(step, { ...request, maxWaitMs: verb === "wait" ? 2 * request.ttlMs : null });
  }
  if (verb === "heartbeat") return heartbeat(step, owner, resource.key);
  if (verb === "evict") return { result: evict(step, [owner], "left") };
  return release(step, owner, resource.key, verb === "force" ? "why" : null);
}

// These look at every record, and use none of the table's indexes.
const conflict = (a: Holding | Waiter, b: Holding | Waiter) =>
  a.owner !== b.owner && overlaps(a, b);
const live = (table: ClaimTable) => [...table.holdings.values()].filter(({ lapsed }) => !lapsed);
const inTheWay = (table: ClaimTable, waiter: Waiter) =>
  [
    ...live(table),
    ...[...table.waiters.values()].filter(({ ticket }) => ticket < waiter.ticket),
  ].filter((other) => conflict(other, waiter));

function hasCycle(table: ClaimTable, extra: Waiter[] = []) {
  const waits = [...table.waiters.values(), ...extra];
  const next = (owner: string) =>
    waits
      .filter((w) => w.owner === owner)
      .flatMap((w) => inTheWay(table, w).map((other) => other.owner));
  const returns = (path: string[]): boolean =>
    next(path[0]).some((owner) => path.includes(owner) || returns([owner, ...path]));
  return waits.some(({ owner }) => returns([owner]));
}

function forEachStep(
  check: (step: Step, done: Command, outcome: ReturnType<typeof perform>, first: boolean) => void,
) {
  const run = (commands: Command[]) => {
    const table = new ClaimTable();
    let now = 1_800_000_000_000;
    for (const [index, next] of commands.entries()) {
      now += next.elapse * MINUTE;
      const step = new Step(table, now);
      check(
        step,
        next,
        step.run(() => perform(step, next)),
        index === 0,
      );
    }
  };
  fc.assert(fc.property(fc.array(command, { minLength: 20, maxLength: 80 }), run), {
    seed: 7420,
    numRuns: 200,
  });
}

test("One holder: no two owners hold resources that overlap, and none holds past its expiry", () => {
  forEachStep(({ table, now }) => {
    const holdings = live(table);
    expect(table.liveCount()).toBe(holdings.length);
    expect(
      holdings.filter((a) => a.expiresAt <= now || holdings.some((b) => conflict(a, b))),
    ).toEqual([]);
  });
});

test("In turn: nobody passes an earlier waiter, and no waiter is left waiting for nothing", () => {
  forEachStep(({ table, events }) => {
    const waiters = [...table.waiters.values()];
    expect(waiters.filter((waiter) => inTheWay(table, waiter).length === 0)).toEqual([]);
    for (const event of events) {
      if (event.type !== "granted" && event.type !== "acquired") continue;
      const turn = event.holding.ticket || event.holding.token;
      expect(
        waiters.filter((waiter) => waiter.ticket < turn && conflict(waiter, event.holding)),
      ).toEqual([]);
    }
  });
});

test("Fenced: each holding's token is greater than all before, and renewal keeps it", () => {
  let last = 0;
  const tokens = new Map<string, number>();
  forEachStep(({ events }, _done, _outcome, first) => {
    if (first) last = 0;
    for (const event of events) {
      if (event.type === "renewed") expect(event.holding.token).toBe(tokens.get(event.holding.key));
      if (event.type !== "granted" && event.type !== "acquired") continue;
      expect(event.holding.token).toBeGreaterThan(last);
      last = event.holding.token;
      tokens.set(event.holding.key, last);
    }
  });
});

test("a wait is refused exactly when it would close a cycle", () => {
  let refusals = 0;
  forEachStep(({ table }, { owner, resource }, { result }) => {
    expect(hasCycle(table)).toBe(false);
    if (result !== "deadlock") return;
    refusals++;
    expect(
      hasCycle(table, [{ ...resource, owner, ticket: Number.POSITIVE_INFINITY } as Waiter]),
    ).toBe(true);
  });
  expect(refusals).toBeGreaterThan(50);
});

test("a waiter's position counts the waits of others that are ahead of it", () => {
  forEachStep(({ table }, _done, outcome) => {
    if (outcome.result !== "waiting") return;
    const ahead = inTheWay(table, outcome.waiter).filter((other) => !("token" in other));
    expect(outcome.position).toBe(ahead.length + 1);
  });
});

test("replaying a step's changes, with no rules, gives the same table", () => {
  let replica = new ClaimTable();
  forEachStep(({ table, changes }, _done, _outcome, first) => {
    if (first) replica = new ClaimTable();
    for (const change of changes) replica.apply(change);
    const dump = (t: ClaimTable) =>
      JSON.stringify([[...t.holdings], [...t.waiters], [...t.wanted], t.lastToken]);
    expect(dump(replica)).toBe(dump(table));
  });
});

const request = (owner: string, maxWaitMs: number | null = null) => ({
  ...named("lock:a"),
  owner,
  reason: "r",
  ttlMs: 30 * MINUTE,
  maxWaitMs,
});

test("heartbeats at minutes 20 and 40 of a 30-minute claim end it at minute 70", () => {
  const table = new ClaimTable();
  claim(new Step(table, 0), request("a"));
  for (const minute of [20, 40]) heartbeat(new Step(table, minute * MINUTE), "a", "lock:a");
  expect(new Step(table, 70 * MINUTE - 1).events).toEqual([]);
  expect(new Step(table, 70 * MINUTE).events).toMatchObject([{ type: "ended", cause: "expired" }]);
});

test("50 busy attempts tell the holder once", () => {
  const step = new Step(new ClaimTable(), 0);
  claim(step, request("a"));
  for (let i = 0; i < 50; i++) claim(step, request("b"));
  expect(step.events.map(({ type }) => type)).toEqual(["acquired", "wanted"]);
});

test("a wait list takes 1,000 waiters", () => {
  const step = new Step(new ClaimTable(), 0);
  const results = Array.from(
    { length: 1002 },
    (_, i) => claim(step, request(`t${i}`, MINUTE)).result,
  );
  expect(results).toEqual(["held", ...Array(1000).fill("waiting"), "list_full"]);
});

test("joining and leaving a long list read a few of its waits, and an answer has the first 20", () => {
  const table = new ClaimTable();
  const step = new Step(table, 0);
  claim(step, request("holder"));
  for (let i = 0; i < 999; i++) claim(step, request(`t${i}`, MINUTE));
  const read = new Set<Waiter>();
  for (const waiter of table.waiters.values()) {
    const { ticket } = waiter;
    Object.defineProperty(waiter, "ticket", { get: () => read.add(waiter) && ticket });
  }
  // One who holds something could close a cycle.
  claim(step, { ...request("last"), key: "lock:other" });
  const joined = claim(step, request("last", MINUTE));
  expect(joined).toMatchObject({ position: 1000, waiter: { owner: "last" } });
  const first = Array.from({ length: 20 }, (_, i) => ({ owner: `t${i}` }));
  for (const { waiters } of [
    joined,
    claim(step, request("x")),
    heartbeat(step, "holder", "lock:a"),
  ]) {
    expect(waiters).toMatchObject(first);
  }
  expect(release(step, "holder", "lock:a", null)).toMatchObject({ grantedTo: ["t0"] });
  expect(read.size).toBeLessThan(50);
});

test("hundreds of waits on different globs that all overlap are served in turn", () => {
  const step = new Step(new ClaimTable(), 0);
  const glob = (owner: string, pattern: string) => ({
    ...request(owner, MINUTE),
    key: `path:/${pattern}`,
    extent: { shape: "glob", pattern } as const,
  });
  claim(step, glob("first", "**"));
  for (let i = 0; i < 400; i++) {
    // Only a thread that holds something can close a cycle, so each wait is searched for one.
    claim(step, { ...request(`t${i}`), key: `lock:${i}` });
    expect(claim(step, glob(`t${i}`, `**/*a${i}*.ts`)).result).toBe("waiting");
  }
  expect(release(step, "first", "path:/**", null)).toMatchObject({ grantedTo: ["t0"] });
});

test("a release reads each wait on an overlapping glob a few times, and not once for each other", () => {
  const step = new Step(new ClaimTable(), 0);
  for (let i = 0; i <= 300; i++) {
    const extent = { shape: "glob", pattern: `**/*a${i}*` } as const;
    claim(step, { ...request(`t${i}`, MINUTE), key: `path:/${extent.pattern}`, extent });
  }
  let reads = 0;
  for (const waiter of step.table.waiters.values()) {
    const { owner } = waiter;
    Object.defineProperty(waiter, "owner", { get: () => ++reads && owner });
  }
  expect(release(step, "t0", "path:/**/*a0*", null)).toMatchObject({ grantedTo: ["t1"] });
  expect(reads).toBeLessThan(10 * 300);
});

test.each<[string, (step: Step) => unknown]>([
  ["a holding ends before the next begins", (step) => step.acquire(onPr("x", "pr:x/y#1"))],
  ["overlapping resources have one holder", (step) => step.acquire(onPr("x", "pr:1"))],
  ["nobody waits for a free resource", (step) => step.end(live(step.table)[0], "released")],
  [
    "nobody passes an earlier waiter",
    (step) => {
      step.end(live(step.table)[0], "released");
      step.acquire(onPr("x", "pr:x/y#1"));
    },
  ],
  [
    "tokens rise",
    (step) => {
      step.table.lastToken = 0;
      step.acquire(onPr("x", "pr:2"));
    },
  ],
])("a rule is stopped if it breaks the invariant that %s", (invariant, brokenRule) => {
  const table = new ClaimTable();
  for (const owner of ["holder", "waiter"]) {
    new Step(table, 0).run((step) => claim(step, onPr(owner, "pr:x/y#1")));
  }
  expect(() => new Step(table, 0).run(brokenRule)).toThrow(`broken invariant: ${invariant}`);
});

function onPr(owner: string, key: string) {
  return { ...request(owner, MINUTE), key };
}
