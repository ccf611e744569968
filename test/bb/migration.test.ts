import { hash } from "node:crypto";
import { readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine } from "./bb-machine.ts";
import { at, earlierFile, folderOf, oldAck, oldAsk, oldClaim } from "./earlier-plugin.ts";
import { ask, claim, numberIn } from "./support.ts";

const world = worldForFile();
const A_TO_B = { from_thread: "thr_a", to_addr: "thr_b" };
const B_TO_A = { from_thread: "thr_b", to_addr: "thr_a" };
const INCOMING = {
  from_thread: "thr_far",
  from_server: "far",
  to_thread: "thr_b",
  to_server: "hub",
};
const OUTGOING = {
  from_thread: "thr_b",
  from_server: "hub",
  to_thread: "thr_far",
  to_server: "far",
};

async function serverWithThreads(name?: string) {
  const machine = new BbMachine(world, name);
  for (const id of ["thr_a", "thr_b", "thr_c"]) await machine.bb.add(id);
  const rows = async (...args: string[]) => (await succeed(machine.bus(...args, "--json"))).json;
  const unanswered = async () => (await rows("unanswered")).map(({ seq }: { seq: unknown }) => seq);
  return { machine, rows, unanswered, a: machine.as("thr_a"), b: machine.as("thr_b") };
}

describe("beside the earlier plugin's files", () => {
  let hub: Awaited<ReturnType<typeof serverWithThreads>>;
  let before: string[];
  const digests = () =>
    readdirSync(folderOf(hub.machine)).map(
      (name) => `${name} ${hash("sha256", readFileSync(join(folderOf(hub.machine), name)))}`,
    );

  beforeAll(async () => {
    hub = await serverWithThreads("hub");
    const waiter = { resource: "task:T-1", reason: "next", ttl_ms: 60_000, joined_ts: at(-3) };
    earlierFile(hub.machine, "data.db", {
      messages: [
        { seq: 4, ...A_TO_B, ...oldAsk, read_ts: at(-85) },
        { seq: 5, ...B_TO_A, ...oldAck(4) },
        { seq: 9, ...A_TO_B, ...oldAsk, delivered_ts: null },
        { seq: 10, ...A_TO_B, ...oldAsk, kind: "shout" },
      ],
      claims: [
        oldClaim("task:T-1", "thr_a"),
        { ...oldClaim("pr:27", "thr_a"), spelled: "pr:acme/api#27", pickup: 1 },
        { ...oldClaim(`path:${world.file("repo/src/a.ts")}`, "thr_a"), spelled: "path:src/a.ts" },
        { ...oldClaim("task:RELEASED", "thr_a"), released_ts: at(-1) },
        { ...oldClaim("task:EXPIRED", "thr_a"), expires_ts: at(-1) },
        oldClaim("task:ORPHAN", "thr_deleted"),
      ],
      claim_waiters: [
        { seq: 1, ...waiter, waiter: "thr_c", expires_ts: at(60) },
        { seq: 2, ...waiter, waiter: "thr_late", expires_ts: at(-1) },
        { seq: 3, ...waiter, waiter: "thr_b", expires_ts: at(60) },
      ],
    });
    earlierFile(hub.machine, "shared.db", {
      messages: [
        { relay_id: 1, ...INCOMING, ...oldAsk },
        { relay_id: 2, ...OUTGOING, ...oldAsk, delivered_ts: null },
        { relay_id: 3, ...INCOMING, ...oldAck(2) },
        { relay_id: 7, ...INCOMING, ...oldAsk, attempts: 2, last_error: "HTTP 502" },
      ],
      joined: [{ thread: "thr_b", description: "reviews", joined_ts: at(-100) }],
    });
    before = digests();
    await hub.machine.bb.configure({
      server: "hub",
      relayUrl: "ws://127.0.0.1:1",
      token: "old-secret",
    });
  });

  test("messages keep their numbers, acks and read state", async () => {
    expect(await hub.rows("log", "--ref", "pr:acme/api#007")).toMatchObject([
      { seq: "x1", from_thread: "thr_far@far", to_addr: "thr_b@hub", state: "delivered" },
      { seq: "x2", outgoing: true, state: "answered" },
      {
        ...{ seq: "x7", relay_id: 7, from_server: "far", to_thread: "thr_b", to_server: "hub" },
        ...{ attempts: 2, last_error: "HTTP 502" },
      },
      {
        seq: 4,
        state: "answered",
        created_ts: at(-90),
        read_ts: at(-85),
        fields: '{"ask":"why?"}',
      },
      { seq: 9, state: "delivered", read_ts: null },
      { seq: "x3", ack_of: "x2" },
      { seq: 5, ack_of: 4, state: "read", fields: '{"answer":"because"}' },
    ]);
    expect((await hub.machine.bb.state()).logs.join()).toContain('"unreadable":1');
  });

  test("the old relay settings are reported, and not used", async () => {
    expect((await hub.machine.bb.state()).needsConfiguration).toMatch(/earlier plugin's relay/);
    expect(await hub.machine.relayState()).toBe("off");
  });

  test("live claims and waits keep their deadlines and order, unless their thread has ended", async () => {
    await expect
      .poll(() => hub.rows("claims"))
      .toMatchObject([
        {
          ...{ key: "task:T-1", holder: "thr_a", claimed_ts: at(-25), expires_ts: at(15) },
          waiters: [
            { waiter: "thr_c", joined_ts: at(-3), expires_ts: at(60) },
            { waiter: "thr_b" },
          ],
        },
        { key: "pr:acme/api#27", pickup: true },
        { resource: "path:src/a.ts", key: `path:${world.dir}/repo/src/a.ts` },
        { key: "task:ORPHAN", released_by: "thread-deleted" },
      ]);
    const { expires } = (await hub.a("heartbeat", "pr:acme/api#27", "--json")).json.claim;
    expect(Date.parse(expires) - Date.now()).toBeLessThanOrEqual(20 * 60_000);
    expect((await hub.a("release", "task:T-1")).stdout).toContain("granted to thr_c");
  });

  test("old asks can be closed, with no relay too, and nothing old is delivered", async () => {
    expect(await hub.unanswered()).toEqual(["x1", "x7", 9]);
    await succeed(hub.b("ack", "--ack-of", "x1", "--answer", "late"));
    await succeed(hub.b("ack", "--ack-of", "9", "--answer", "late"));
    expect(await hub.unanswered()).toEqual(["x7"]);
    await expect
      .poll(() => hub.machine.bb.wakes("thr_a"))
      .toMatchObject([
        { text: expect.stringMatching(/^\[bus #\d+ ack from thr_b\] ack_of=9 \S+$/) },
      ]);
    expect(await hub.machine.bb.wakes("thr_b")).toEqual([]);
  });

  test("on a new relay its threads are joined, and crossed numbers go on past the old", async () => {
    const relay = await world.relay();
    const far = (await world.machine("far").connect(relay)).as("thr_far");
    const token = readFileSync(await relay.tokenFile("hub"), "utf8");
    await hub.machine.bb.configure({ relayUrl: relay.url, token });
    await succeed(far("join", "--description", "builds"));
    await expect.poll(async () => (await far("peers")).stdout).toMatch(/thr_b@hub .*reviews/);
    expect(numberIn(await far(...ask("thr_b@hub")))).toBe("x8");
    await succeed(hub.b("ack", "--ack-of", "x7", "--answer", "late"));
    expect((await far("recv", "--wait", "20s", "--json")).json).toMatchObject([{ ack_of: "x7" }]);
    expect((await hub.machine.bb.state()).needsConfiguration).toBeNull();
  });

  test("it happens once, and leaves the files as they were", async () => {
    const messages = (await hub.rows("log", "-n", "100")).length;
    await hub.machine.load();
    expect(await hub.rows("log", "-n", "100")).toHaveLength(messages);
    expect((await hub.rows("lease", "task:T-1")).claim.holder_thread).toBe("thr_c");
    expect(digests()).toEqual(before);
  });
});

test("into a home that is in use, taken numbers move with their acks, and a rival keeps its claim", async () => {
  const { machine, rows, unanswered } = await serverWithThreads();
  const shell = machine.terminal("shell");
  for (let i = 0; i < 2; i++) await succeed(shell(...ask("shell")));
  await succeed(shell(...claim("pr:acme/api#27")));
  const withoutLateColumns = {
    messages:
      "seq, kind, from_thread, to_addr, ref, fields, body, ack_required, ack_of, created_ts, delivered_ts, read_ts",
    claims:
      "resource, holder, reason, claimed_ts, heartbeat_ts, expires_ts, released_ts, released_by, stale",
  };
  const messages = [
    { seq: 1, ...A_TO_B, ...oldAsk },
    { seq: 2, ...A_TO_B, ...oldAsk },
    { seq: 3, ...B_TO_A, ...oldAck(1) },
  ];
  earlierFile(
    machine,
    "data.db",
    { messages, claims: [oldClaim("pr:27", "thr_a")] },
    withoutLateColumns,
  );
  earlierFile(machine, "shared.db", {
    messages: [{ relay_id: 1, ...OUTGOING, ...oldAsk }],
    joined: [{ thread: "thr_b", description: "reviews" }],
  });

  expect(await rows("log", "--kind", "ack")).toMatchObject([{ seq: 3, ack_of: 4 }]);
  expect(await unanswered()).toEqual(["x1", 5]);
  expect(await rows("log", "--from", "thr_b", "--kind", "question")).toMatchObject([
    { outgoing: true },
  ]);
  expect(await rows("claims")).toMatchObject([{ holder: "shell" }]);
  await expect
    .poll(() => machine.bb.wakes("thr_a"))
    .toMatchObject([{ text: expect.stringMatching(/LOST: .*pr:27.*shell has it here/) }]);
});

test("an import that stops half-way goes on, and a daemon in between takes none of its numbers or claims", async () => {
  const { machine, rows, unanswered } = await serverWithThreads();
  const shell = machine.terminal("shell");
  await succeed(shell(...ask("shell")));
  const asks = Array.from({ length: 1_200 }, (_, i) => ({ seq: i + 1, ...A_TO_B, ...oldAsk }));
  earlierFile(machine, "data.db", {
    messages: [...asks, { seq: 1_201, ...B_TO_A, ...oldAck(1) }],
    claims: [oldClaim("task:T-1", "thr_a")],
  });
  const db = openDatabase(join(machine.home, "bus.db"));
  world.onClose(() => db.close());
  db.exec(`CREATE TRIGGER full_disk BEFORE INSERT ON messages WHEN new.seq = 800
    BEGIN SELECT raise(ABORT, 'the disk is full'); END`);
  const imported = () => rows("log", "--to", "thr_b", "--kind", "question", "-n", "10000");
  expect(await imported()).toHaveLength(500);
  expect((await machine.bb.state()).needsConfiguration).toContain("the disk is full");

  await machine.bb.disable();
  expect(numberIn(await succeed(shell(...ask("shell"))))).toBe("#1203");
  expect((await shell(...claim("task:T-1"))).code).toBe(75);
  db.exec("DROP TRIGGER full_disk");
  await machine.load();
  const kept = asks.slice(1).map(({ seq }) => seq);
  expect((await imported()).map(({ seq }: { seq: number }) => seq)).toEqual([1_202, ...kept]);
  expect(await unanswered()).toEqual(kept);
  expect(await rows("claims")).toMatchObject([{ holder: "thr_a" }]);
  expect(await rows("log", "--kind", "note", "--to", "thr_a")).toEqual([]);
});

test("a bb whose data folder has moved keeps its home, and imports nothing twice", async () => {
  const before = await serverWithThreads();
  earlierFile(before.machine, "data.db", { messages: [{ seq: 1, ...A_TO_B, ...oldAsk }] });
  expect(await before.unanswered()).toEqual([1]);
  await before.machine.bb.disable();
  const after = await serverWithThreads();
  rmSync(after.machine.dataDir, { recursive: true });
  renameSync(before.machine.dataDir, after.machine.dataDir);
  await after.machine.bb.configure({ home: before.machine.home });
  expect(await after.unanswered()).toEqual([1]);
});

test("a damaged file is reported and imports nothing; the oldest plugin's rooms are passed over", async () => {
  const { machine, rows } = await serverWithThreads();
  const rooms = { messages: [{ seq: 1, room: "all", text: "hello" }] };
  earlierFile(machine, "data.db", rooms, { messages: "seq, room, text" });
  const damaged = join(folderOf(machine), "shared.db").slice(world.dir.length);
  world.file(damaged, "not SQLite, but long enough to have a header");
  expect(await rows("log")).toEqual([]);
  expect((await machine.bb.state()).needsConfiguration).toMatch(
    /the import .* stopped: .*not a database/,
  );
  world.file(damaged, "");
  await machine.load();
  expect(await rows("log")).toEqual([]);
  expect(await machine.bb.state()).toMatchObject({
    needsConfiguration: null,
    logs: expect.arrayContaining([expect.stringContaining('"messages":0')]),
  });
});
