import { copyFileSync, existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { worldForFile } from "../support/lifetime.ts";
import { type Bus, finished, succeed } from "../support/world.ts";
import { ask, claimShared, mailOf, member, untilState } from "./support.ts";

const world = worldForFile();

const claim = (bus: Bus, resource: string, ...flags: string[]) =>
  bus("claim", resource, "--reason", "r", "--json", ...flags);
const report = (bus: Bus, to: string) =>
  succeed(bus("done", "--to", to, "--ref", "pr:1", "--evidence", "e"));

test("a restore ends every claim, names the repeats, and reuses no token or number", async () => {
  const machine = world.machine();
  const [a, b, late] = ["a", "b", "late"].map((thread) => machine.as(thread));
  await succeed(claim(a, "pr:1"));
  await claim(b, "pr:1", "--wait");
  await report(a, "b");
  await succeed(a("task", "project", "add", "AG"));
  await succeed(a("task", "add", "AG", "--title", "leased"));
  await succeed(a("task", "take", "AG-1"));
  await machine.as("idle")("task", "next", "AG", "--wait");
  await succeed(machine.bus("key", "create", "--read-only"));
  const file = join(world.dir, "home.backup");
  expect((await succeed(machine.bus("server", "backup", file))).stdout).toContain(
    "Keep it private",
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);

  expect((await b("recv")).stdout).toContain("[bus #2 done from a]");
  // As if the clock had been ahead since the backup: only the old database knows this token.
  await machine.stop();
  const db = openDatabase(join(machine.home, "bus.db"));
  db.prepare("REPLACE INTO meta VALUES ('last token', ?)").run(String(7e15));
  db.close();
  const { token } = (await succeed(claim(late, "pr:2"))).json.claim;
  await machine.crash();
  const restored = (await succeed(machine.bus("server", "restore", file, "--json"))).json;
  expect(existsSync(restored.kept)).toBe(true);

  const heard = (await b("recv")).stdout;
  expect(heard).toMatch(
    /#2 done from a.*#100000\d note from bus.*RESTORED.*had these before: #2\./s,
  );
  expect(heard).toContain("WAIT ENDED: this server was restored");
  expect(heard).not.toContain("GRANTED");
  expect((await a("recv")).stdout).toContain("LOST: your claim ended because this server was");
  expect((await late("recv")).stdout).toContain("You hold no claim");
  expect((await a("heartbeat", "pr:1")).code).toBe(1);
  expect((await machine.bus("task", "list", "AG")).stdout).toMatch(/AG-1 +ready/);
  expect((await machine.bus("key", "list", "--json")).json).toEqual([]);
  expect((await succeed(claim(b, "pr:2"))).json.claim.token).toBeGreaterThan(token);

  await machine.crash();
  expect((await b("heartbeat", "pr:2")).code).toBe(0);
  expect((await b("recv")).stdout).toBe("");
});

test("readers and task keys go on past what a restore lost, also after a second try at it", async () => {
  const machine = world.machine();
  const a = machine.as("a");
  const json = async (...args: string[]) => (await succeed(a(...args, "--json"))).json;
  const publish = async (type: string, stream: string) =>
    (await json("publish", type, "--stream", stream)).stream_id;
  const typesIn = ({ entries }: { entries: { envelope: { type: string } }[] }) =>
    entries.map(({ envelope }) => envelope.type);
  const addTask = async (project: string) =>
    /[A-Z]+-\d+/.exec((await succeed(a("task", "add", project, "--title", "t"))).stdout)?.[0];
  await json("task", "project", "add", "AG");
  await publish("job.kept", "commands");
  const file = join(world.dir, "readers.backup");
  await succeed(machine.bus("server", "backup", file));
  const lostEvent = await publish("job.lost", "events");
  const lostCommand = await publish("job.lost", "commands");
  await json("task", "project", "add", "NEW");
  expect([await addTask("AG"), await addTask("NEW")]).toEqual(["AG-1", "NEW-1"]);

  for (let i = 0; i < 2; i++) await succeed(machine.bus("server", "restore", file));
  expect(await json("events", "--after", String(lostEvent), "-n", "1")).toMatchObject({
    entries: [{ envelope: { type: "bus.server.restored" } }],
    missed: 0,
  });
  await machine.crash();
  await publish("job.new", "commands");
  const commands = (...flags: string[]) => json("events", "--stream", "commands", ...flags);
  expect(typesIn(await commands("--after", String(lostCommand)))).toEqual(["job.new"]);
  expect(typesIn(await commands("--after", "0"))).toEqual(["job.kept", "job.new"]);
  expect(typesIn(await commands("--type", "job"))).toEqual(["job.kept", "job.new"]);
  const consume = () => json("stream", "consume", "commands", "--group", "g", "--count", "1");
  expect(typesIn(await consume())).toEqual(["job.kept"]);
  expect(await json("stream", "groups")).toMatchObject([{ lag: 1 }]);
  expect(await consume()).toMatchObject({
    entries: [{ envelope: { type: "job.new" } }],
    missed: 0,
  });
  await json("task", "project", "add", "NEW");
  expect([await addTask("AG"), await addTask("NEW")]).toEqual(["AG-1000001", "NEW-2"]);
});

test("a dead letter's id is not used again after a restore", async () => {
  const machine = world.machine();
  const bury = async () => {
    await machine.bus("thread", "add", "b");
    await report(machine.as("a"), "b");
    await machine.endThread("b", "archive");
    return (await machine.bus("deadletter", "list", "--json")).json.map(({ id }) => id);
  };
  await bury();
  const file = join(world.dir, "dead.backup");
  await succeed(machine.bus("server", "backup", file));
  expect(await bury()).toEqual([2, 1]);
  await succeed(machine.bus("server", "restore", file));
  expect((await bury()).slice(-2)).toEqual([1_000_002, 1]);
});

test.runIf(process.platform === "linux")(
  "a restore that fails at any step leaves the home as it was",
  async () => {
    const machine = world.machine();
    const file = join(world.dir, "unlucky.backup");
    await report(machine.as("a"), "a");
    await succeed(machine.bus("server", "backup", file));
    const faults = [
      "pwrite64:error=ENOSPC",
      "pwrite64:error=ENOSPC:when=40+",
      "?link,linkat:error=EPERM",
      "?rename,renameat,renameat2:error=EIO:when=1",
    ];
    for (const [index, fault] of faults.entries()) {
      // This message is in the write-ahead log alone.
      await report(machine.as("a"), "a");
      await machine.crash();
      const strace = ["strace", "-o", "/dev/null", "-e", `inject=${fault}`];
      const child = world.spawn(["server", "restore", file], machine.env, undefined, strace);
      expect(await finished(child), fault).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("is as it was"),
      });
      expect((await machine.bus("log", "--json")).json, fault).toHaveLength(index + 2);
      expect(readdirSync(machine.home).filter((name) => /replaced|tmp/.test(name))).toEqual([]);
    }
  },
);

test("a backup copied in by hand is known for one, and cannot pass for its original", async () => {
  const relay = await world.relay();
  const [original, peer] = await Promise.all(["a", "b"].map((name) => member(relay, name)));
  await succeed(claimShared(original, "pr:1"));
  const file = join(world.dir, "a.backup");
  await succeed(original.bus("server", "backup", file));
  const copy = world.machine();
  mkdirSync(copy.home);
  copyFileSync(file, join(copy.home, "bus.db"));

  expect(await mailOf(copy)).toMatch(/RESTORED.*LOST: your claim ended/s);
  await untilState(copy, "refused");
  await succeed(original.as("t")("heartbeat", "pr:1", "--shared"));
  await original.stop();
  await succeed(ask(peer, "t@a", "sent-meanwhile"));
  await copy.stop();
  await untilState(copy, "refused");
  await succeed(copy.bus("connect", "--take-over"));
  expect(await mailOf(copy)).toContain("sent-meanwhile");
  // The original's thread may still count on it, so it runs to its expiry.
  expect((await claimShared(peer, "pr:1")).code).toBe(75);
  await succeed(copy.as("t")("release", "pr:1", "--shared", "--force", "--reason", "restored"));
  await succeed(claimShared(peer, "pr:1"));

  // Over the database that has the name, a backup keeps it.
  await succeed(copy.bus("server", "restore", file));
  await untilState(copy, "connected");
});

test("a damaged database is named by doctor, never backed up, and can be restored over", async () => {
  const machine = world.machine();
  const file = join(world.dir, "sound.backup");
  expect((await machine.bus("server", "backup", file)).stderr).toContain("has no database");
  await succeed(machine.bus("config", "set", "defaultRepo", "acme/api"));
  await machine.stop();
  await succeed(machine.bus("server", "backup", file));
  const database = join(machine.home, "bus.db");
  expect((await machine.bus("server", "backup", database)).stderr).toContain("no earlier backup");
  expect((await machine.bus("server", "restore", database)).stderr).toContain("is not a file from");

  writeFileSync(database, "damaged ".repeat(1000));
  expect((await machine.bus("server", "backup", file)).code).toBe(1);
  expect((await machine.bus("doctor")).stdout).toMatch(/fail {2}database.*\n.*server restore FILE/);
  await succeed(machine.bus("server", "restore", file));
  expect((await machine.bus("config", "get", "defaultRepo")).stdout).toBe("acme/api\n");
});
