import { expect, test } from "vitest";
import { type HistoryEntry, passes } from "../../packages/base/core/history/index.ts";
import { DAY, HOUR } from "../../packages/base/core/index.ts";
import { parseResource } from "../../packages/base/core/resources/index.ts";
import { ignore, systemClock } from "../../packages/base/system/index.ts";
import { HistoryArchive, searchHistory } from "../../relay/history/index.ts";
import { SharedState, Transaction } from "../../relay/state/index.ts";
import { Random } from "../simulator/world/random.ts";

/** The relay's archive and search, on a store in memory and with the time in hand. */
function stage(segmentChars: number) {
  const state = new SharedState();
  const files = new Map<string, Uint8Array>();
  const world = { now: DAY, isFull: false, reads: 0 };
  const run = async (work: (txn: Transaction) => void) => {
    const txn = new Transaction(state, world.now, null);
    work(txn);
    archive.boundTail(txn);
  };
  const archive = new HistoryArchive({
    clock: { ...systemClock, steady: () => world.now },
    log: { info: ignore, warn: ignore, error: ignore },
    store: {
      async write(name, bytes) {
        if (world.isFull) throw new Error("maximum bytes exceeded");
        files.set(name, bytes);
      },
      read: async (name) => (++world.reads && files.get(name)) || null,
      list: async () => [...files.keys()],
      remove: async (name) => void files.delete(name),
    },
    ...{ state, segmentChars, run, keepMs: 90 * DAY, now: () => world.now },
  });
  const pass = async (ms: number) => {
    world.now += ms;
    archive.wake();
    await new Promise(setImmediate);
  };
  const log = async (entries: HistoryEntry[]) => {
    await run((txn) => txn.updateHistory({ type: "logged", entries }));
    await pass(0);
  };
  const search = async (filter: object, limit = 1_000) => {
    const all = { entries: [] as HistoryEntry[], lost: 0 };
    for (let before: number | undefined; before !== 0; ) {
      const reply = await searchHistory(archive, { op: "history", ...filter, before, limit });
      all.entries.push(...reply.entries.map(({ entry }) => entry));
      all.lost += reply.lost;
      ({ before } = reply);
    }
    return { ...all, entries: all.entries.reverse() };
  };
  return { state, files, world, pass, log, search };
}

const entry = (at: number, more = {}): HistoryEntry => ({
  ...{ at, type: "acquired", key: "lock:a", owner: "t@a", reason: "work", token: at },
  ...more,
});

const RESOURCES = [
  ...["pr:7", "pr:o/r#7", "pr:o/s#7", "pr:o/r#8", "branch:main", "branch:o/r:main", "lock:a"],
  ...["task:AG-1", "task:ag-1", "task:AG-1@home", "task:AG-1@work", "path:o/s:/src"],
  ...["", "src", "src/a.ts", "src/*.ts", "**/*.md", "docs/b.md"].map((path) => `path:o/r:/${path}`),
].map((spelled) => {
  const { key, extent } = parseResource(spelled, null);
  return extent ? { key, extent } : { key };
});

test("a search finds just what a scan of every entry does, in pages of any size", async () => {
  const random = new Random(1);
  const { log, search, files } = stage(400);
  const owner = () => `${random.pick(["t", "u", "v"])}@${random.pick(["a", "b"])}`;
  // A new relay's clock may be behind the last one's.
  const entries = Array.from({ length: 300 }, (_, n) =>
    entry(DAY + n - random.below(20), {
      ...random.pick(RESOURCES),
      owner: owner(),
      ...(random.chance(0.1) && { forced: { by: owner(), reason: "stuck" } }),
    }),
  );
  await log(entries);
  expect(files.size).toBeGreaterThan(50);
  for (let n = 0; n < 100; n++) {
    const filter = {
      resource: random.pick([undefined, ...RESOURCES]),
      thread: random.pick([undefined, "t", owner()]),
      since: random.pick([undefined, DAY + random.below(200)]),
      until: random.pick([undefined, DAY + 100 + random.below(200)]),
    };
    const found = await search(filter, random.pick([3, 7, 1_000]));
    expect(found).toEqual({ entries: entries.filter((one) => passes(one, filter)), lost: 0 });
  }
});

test("a search reads only the segments that may match", async () => {
  const { log, search, world } = stage(1_000);
  await log(Array.from({ length: 1_000 }, (_, n) => entry(DAY + n, { key: `lock:${n}` })));
  for (let n = 0; n < 990; n += 3) {
    for (const filter of [{ resource: { key: `lock:${n}` } }, { since: DAY + n, until: DAY + n }]) {
      world.reads = 0;
      expect(await search(filter)).toMatchObject({ entries: [{ at: DAY + n }], lost: 0 });
      expect(world.reads).toBe(1);
    }
  }
});

test("what is left of a history whose start has been deleted is whole", async () => {
  const { log, search, pass } = stage(100);
  await log(Array.from({ length: 100 }, (_, n) => entry(DAY + n)));
  await pass(90 * DAY + 10);
  expect((await search({})).entries).toHaveLength(90);
  expect(await search({ thread: "nobody" })).toEqual({ entries: [], lost: 0 });
});

test("a quiet fleet's entries are archived, and deleted after 90 days", async () => {
  const { log, search, pass, files, state } = stage(100_000);
  await log([entry(DAY)]);
  await pass(HOUR);
  expect([files.size, state.history.tail]).toEqual([1, []]);
  await pass(89 * DAY);
  expect((await search({})).entries).toHaveLength(1);
  await pass(DAY);
  expect([files.size, await search({})]).toEqual([0, { entries: [], lost: 0 }]);
});

test.for([0, 1])(
  "a full store bounds the tail, and a search counts the gap (%i)",
  async (stored) => {
    const { log, search, pass, world, state } = stage(1 << 20);
    const large = (count: number) =>
      Array.from({ length: count }, () => entry(DAY, { reason: "r".repeat(1 << 20) }));
    await log(large(stored));
    world.isFull = true;
    await log(large(31 - stored));
    expect((await search({ thread: "t" })).entries.length).toBe(31);
    await log(large(3));
    expect(state.history.tailChars).toBeLessThan(17 << 20);
    world.isFull = false;
    await pass(5_000);
    const { entries, lost } = await search({});
    expect([state.history.tail.length, lost > 0, entries.length + lost]).toEqual([0, true, 34]);
    expect(await search({ since: DAY + 1 })).toEqual({ entries: [], lost: 0 });
  },
);

test("a segment that is gone is an error that names its time, and no silent gap", async () => {
  const { log, search, files } = stage(100);
  await log([entry(DAY), entry(DAY + 1)]);
  files.delete([...files.keys()][0]);
  await expect(search({})).rejects.toThrow(/from 1970-01-02T00:00:00.000Z .* missing or damaged/);
  expect((await search({ since: DAY + 1 })).entries).toHaveLength(1);
});
