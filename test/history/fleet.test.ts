import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { AgentProcess } from "../agents/agent.ts";
import { claimShared, member, untilState } from "../operating/support.ts";
import { worldForTest } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";

const entriesOf = async (machine: Machine, ...flags: string[]) =>
  (await succeed(machine.bus("history", "--json", ...flags))).json.entries;
const brief = ({ thread, server, event, cause }) =>
  [server ? `${thread}@${server}` : thread, event, cause].filter(Boolean).join(" ");
const storyOf = async (machine: Machine, ...flags: string[]) =>
  (await entriesOf(machine, ...flags)).map(brief);

test("every machine tells one story with true causes, also one that was off", async () => {
  const relay = await worldForTest().relay();
  const [a, b, c, off] = await Promise.all(["a", "b", "c", "off"].map((n) => member(relay, n)));
  await off.stop();
  const seenByC = async (type: string) =>
    (await c.bus("events", "--type", `bus.claim.${type}`, "--json")).json.entries.map(
      ({ envelope }) => envelope.payload,
    );
  const { token } = (await succeed(claimShared(a, "pr:acme/api#27"))).json.claim;
  await claimShared(b, "pr:acme/api#27", "--wait");
  await succeed(a.as("t")("claim", "lock:mine", "--reason", "here alone"));
  await expect.poll(() => seenByC("queued")).toHaveLength(1);
  await succeed(c.as("t")("release", "pr:acme/api#27", "--force", "--reason", "stuck\nfor hours"));
  await expect.poll(() => seenByC("granted")).toHaveLength(1);

  // The relay hears of this end only later, and from a server that has restarted since.
  await relay.stop("SIGKILL");
  await untilState(b, "down");
  await b.endThread("t", "archive");
  await b.crash();
  const blind = await a.bus("history");
  expect([blind.code, blind.stderr]).toEqual([69, expect.stringContaining("add --local")]);
  expect(await storyOf(a, "--local")).toEqual(["t acquired"]);
  await relay.start();
  await Promise.all([a, c].map((machine) => untilState(machine, "connected")));
  await untilState(b, "connected");

  const story = ["t@a acquired", "t@b queued", "t@a ended forced", "t@b granted"];
  await expect.poll(() => storyOf(c)).toEqual([...story, "t@b ended thread-archived"]);
  const entries = await entriesOf(c);
  const forced = { by: "t@c", reason: "stuck\nfor hours" };
  expect(entries[2]).toMatchObject({ token, forced, began: entries[0].ts, shared: true });
  for (const machine of [a, b, off]) expect(await entriesOf(machine, "pr:27")).toEqual(entries);
  expect((await storyOf(a)).slice(1, 4)).toEqual([story[1], "t acquired", story[2]]);
  expect(await storyOf(a, "--thread", "t@C")).toEqual([story[2]]);
  expect(await storyOf(a, "--thread", "t@a", "--until", entries[0].ts)).toEqual([story[0]]);
  expect(await storyOf(a, "pr:acme/web#27")).toEqual([]);

  const { stdout } = await a.bus("history", "--thread", "t@c");
  expect(stdout).toMatch(/^\S+ {2}pr:acme\/api#27 {2}t@a held it \d+s: forced by t@c \(stuck.+\n$/);
  await expect
    .poll(() => seenByC("ended"))
    .toMatchObject([{ cause: "forced", forced }, { cause: "thread-archived" }]);
  expect(await seenByC("dequeued")).toMatchObject([{ waiter: "t@b", cause: "granted" }]);

  const agent = new AgentProcess(a, "claude");
  await succeed((await agent.conversation().start()).bus("claim", "pr:1", "--reason", "merge"));
  agent.child.kill("SIGKILL");
  await expect.poll(() => entriesOf(c, "pr:1")).toMatchObject([{}, { cause: "exited" }]);

  const holds = [
    ["pr:2", "exit 3", "released"],
    ["pr:3", "kill -KILL $$", "exited"],
    ["lock:inner", "sh -c 'kill -KILL $$'; exit $?", "exited"],
    ["lock:outer", "trap 'exit 0' TERM; kill $PPID; sleep 9", "exited"],
  ];
  await Promise.all(
    holds.map(async ([resource, script, cause]) => {
      await a.bus("hold", resource, "--reason", "merge", "--", "sh", "-c", script);
      expect(await entriesOf(a, resource)).toMatchObject([{}, { resource, cause }]);
    }),
  );
});

test("a backup has the history, and a restore ends the claims that were open", async () => {
  const world = worldForTest();
  const relay = await world.relay();
  const a = await member(relay, "a");
  // Enough for a segment in JetStream, and a tail.
  const locks = Array.from({ length: 80 }, (_, n) => `lock:${n}`);
  await succeed(a.bus("hold", ...locks, "--shared", "--reason", "r".repeat(1_000), "--", "true"));
  await succeed(claimShared(a, "pr:1"));
  const before = await entriesOf(a, "-n", "1000");
  expect(before).toHaveLength(161);

  const file = join(world.dir, "relay.backup");
  expect((await succeed(relay.admin("backup", file))).stderr).toBe("");
  await relay.stop("SIGKILL");
  rmSync(relay.data, { recursive: true, maxRetries: 20 });
  await succeed(relay.admin("restore", file));
  await relay.start();
  await untilState(a, "connected");
  const after = await entriesOf(a, "-n", "1000");
  expect(after.slice(0, -1)).toEqual(before);
  expect(brief(after.at(-1))).toBe("t@a ended vanished");

  await relay.stop();
  relay.flags = ["--keep-history", "1s"];
  await relay.start();
  await untilState(a, "connected");
  await expect.poll(() => entriesOf(a)).toEqual([]);
  const months = await relay.admin("start", "--keep-history", "6m");
  expect([months.code, months.stderr]).toEqual([1, expect.stringContaining("minutes or months")]);
});

test("without a relay it has the local claims, and a path finds what overlaps it", async () => {
  const world = worldForTest();
  const machine = world.machine();
  execFileSync("git", ["init", "-q"], { cwd: world.dir, env: world.env });
  for (const file of ["src/api/a.ts", "src/b.md", "docs/c.md"]) world.file(file);
  for (const path of ["src/api/a.ts", "src", "**/*.md", "docs/c.md"]) {
    await succeed(machine.as("t")("claim", `path:${path}`, "--reason", path));
  }
  const reasons = async (...flags: string[]) =>
    (await entriesOf(machine, ...flags)).map(({ reason }) => reason);
  expect(await reasons("path:src/api/a.ts")).toEqual(["src/api/a.ts", "src"]);
  expect(await reasons("path:src/*.md")).toEqual(["src", "**/*.md"]);
  expect(await reasons("path:docs")).toEqual(["**/*.md", "docs/c.md"]);

  const { stdout, stderr } = await machine.bus("history", "-n", "3");
  expect(stdout.trimEnd().split("\n")).toHaveLength(3);
  expect(await reasons(...stderr.trim().split(" ").slice(-2))).toEqual(["src/api/a.ts"]);

  const [, , { ts }] = await entriesOf(machine);
  const { entries } = (await machine.bus("events", "--since", ts, "-n", "1", "--json")).json;
  expect(entries).toMatchObject([{ envelope: { payload: { reason: "**/*.md" } } }]);
  for (const [flags, error] of [
    [["--since", "1h", "--until", "2h"], "no time lies between"],
    [["--before", "2027-01-31"], "pass --until"],
    [["--shared", "--local"], "only one of"],
    [["nonsense"], "is not a resource"],
  ] as const) {
    const refused = await machine.bus("history", ...flags);
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining(error)]);
  }
});
