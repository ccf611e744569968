import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { WebSocket } from "undici";
import { describe, expect, test } from "vitest";
import { catalogue, OPERATION_NAMES } from "../../packages/base/protocol/catalogue.ts";
import { parseArgv } from "../../packages/interfaces/cli/argv.ts";
import { spell, VERBS } from "../../packages/interfaces/cli/verbs.ts";
import { worldForFile } from "../support/lifetime.ts";
import { BUS, finished, ROOT } from "../support/world.ts";
import { httpOf } from "./support.ts";

const world = worldForFile();

/** A server on which all that the catalogue's examples name is another thread's. */
async function crowdedServer() {
  const api = await httpOf(world.machine());
  const { admin } = api;
  const [a, b] = [admin.as("thr_a"), admin.as("thr_b")];
  for (const thread of ["thr_b", "gone"]) await admin.call("thread.add", { thread });
  for (let n = 0; n < 12; n++) {
    await a.call("question", { to: n < 3 ? "gone" : "thr_b", ref: "task:MX-838", ask: "PRIVATE" });
  }
  await admin.call("thread.archive", { thread: "gone" });
  for (const resource of ["branch:main", "pr:acme/api#27"]) {
    await a.call("claim", { resource, reason: "mine" });
  }
  for (let n = 0; n < 8; n++) await a.call("publish", { type: "job", stream: "commands" });
  await b.call("stream.consume", { stream: "commands", group: "builders", ack_within: "1h" });
  await a.call("task.project.add", { project: "AG" });
  for (const signal of [undefined, undefined, "approved"]) {
    await a.call("task.add", { project: "AG", title: "theirs", assignee: "thr_b", signal });
  }
  await b.call("task.take", { key: "AG-1" });
  await a.call("task.saved.add", { name: "fires", query: "kind:bug" });

  const theirs = async () => ({
    mail: await admin.call("log", { from: "thr_a", n: 100 }),
    claims: (await admin.call("claims"))
      .filter(({ holder }) => holder !== "ci")
      .map(({ key, holder, state }) => [key, holder, state]),
    tasks: (await admin.call("task.list", { all: true, assignee: "thr_b" })).tasks.map(
      ({ key, state, priority }) => [key, state, priority],
    ),
    projects: (await admin.call("task.project.list")).map(({ key, paused }) => [key, paused]),
    sprints: await admin.call("task.sprint.list", { project: "AG" }),
    saved: await admin.call("task.saved.list"),
    pending: (await admin.call("stream.groups")).find(({ group }) => group === "builders")?.pending,
    dead: await admin.call("deadletter.list"),
  });
  return { ...api, a, theirs };
}

/** Each operation's example, made not to wait, and the inputs that reach furthest. */
function everyCommand() {
  const examples = OPERATION_NAMES.filter((op) => VERBS.has(op)).map((op) => {
    const line = `${spell(op)} ${catalogue[op].example?.replace(/ (&&|>) .*/, "") ?? ""}`;
    const words = line.match(/(?:'[^']*'|[^\s'])+/g).map((word) => word.replaceAll("'", ""));
    const { wait, follow, ...input } = parseArgv(words, "bus").input;
    return { op, ...input };
  });
  return [
    ...[{}, { to: "thr_b" }, { from: "thr_a" }].map((filter) => ({ op: "log", ...filter })),
    { op: "unanswered", minutes: 0 },
    { op: "events", n: 1_000 },
    { op: "events", after: 0, ref: "task:MX-838" },
    { op: "stream.consume", stream: "events", group: "mine", count: 1_000 },
    { op: "send", kind: "ack", ack_of: 11, fields: { answer: "yes" } },
    { op: "release", resource: "pr:acme/api#27", force: true, reason: "r" },
    { op: "release", resource: "task:AG-1", force: true, reason: "r" },
    ...examples,
  ];
}

/** Which operations showed others' mail to a key, and which changed what is theirs. */
async function reachOf(rights: object) {
  const server = await crowdedServer();
  const key = await server.key({ thread: "ci", ...rights });
  const [showed, changed] = [new Set(), new Set()];
  let before = JSON.stringify(await server.theirs());
  for (const command of everyCommand()) {
    const { result } = await server.post(key, command);
    if (/PRIVATE|"from":"thr_a"/.test(JSON.stringify(result) ?? "")) showed.add(command.op);
    const after = JSON.stringify(await server.theirs());
    if (after !== before) changed.add(command.op);
    before = after;
  }
  return { showed: [...showed], changed: [...changed] };
}

test("no operation shows a narrow key others' mail, or lets it change what is theirs", async () => {
  const [narrow, wide] = await Promise.all([reachOf({}), reachOf({ wide: true })]);
  expect(narrow).toEqual({ showed: [], changed: [] });
  expect(wide.showed.sort()).toEqual(
    ["deadletter.list", "events", "log", "snapshot", "stream.consume", "unanswered"].sort(),
  );
  expect(wide.changed).toEqual(
    expect.arrayContaining(["ack", "send", "release", "task.move", "task.pause", "stream.ack"]),
  );
});

describe("a narrow key", async () => {
  const api = await crowdedServer();
  const key = await api.key({ thread: "ci" });
  const run = (op: string, input = {}) => api.post(key, { op, ...input });

  test("is told what it lacks, and how to get it", async () => {
    const adopted = { title: "child", parent: "AG-2" };
    for (const refused of await Promise.all([
      run("task.pause", { project: "AG" }),
      run("release", { resource: "branch:main", force: true, reason: "r" }),
      run("task.add", { project: "AG", ...adopted }),
      run("task.add-many", { project: "AG", tasks: [adopted] }),
      run("stream.consume", { stream: "commands", group: "builders", max_tries: 1 }),
    ])) {
      expect(refused).toMatchObject({
        status: 403,
        error: { message: expect.stringContaining("key create --wide") },
      });
    }
  });

  test("has all of its own mail, in order, however much of others' lies between", async () => {
    const [{ seq }] = await api.a.call("question", { to: "ci", ref: "pr:1", ask: "ready?" });
    await api.a.call("note", { to: "thr_b", body: "PRIVATE" });
    await run("note", { to: "ci", body: "to myself" });
    expect((await run("unanswered", { minutes: 0 })).result).toMatchObject([{ seq }]);
    expect((await run("snapshot")).result.asks).toMatchObject([{ seq }]);
    expect((await run("ack", { ack_of: seq, answer: "yes" })).status).toBe(200);
    await api.a.call("note", { to: "thr_b", body: "PRIVATE" });
    const kinds = async (filter) => (await run("log", filter)).result.map(({ kind }) => kind);
    expect(await kinds({ n: 3 })).toEqual(["question", "note", "ack"]);
    expect(await kinds({ n: 1 })).toEqual(["ack"]);
    expect(await kinds({ from: "thr_a" })).toEqual(["question"]);
    const { entries } = (await run("events", { type: "bus.message.stored", n: 2 })).result;
    expect(entries.map(({ envelope }) => envelope.payload.kind)).toEqual(["note", "ack"]);
  });

  test("plans and works tasks, and consumes under its own name", async () => {
    const tasks = [
      { name: "whole", title: "whole" },
      { title: "part", parent: "whole" },
    ];
    expect((await run("task.add-many", { project: "AG", tasks })).status).toBe(200);
    const { claimed } = (await run("task.next", { project: "AG" })).result;
    expect((await run("task.done", { key: claimed.key })).result.state).toBe("done");

    const builders = { stream: "commands", group: "builders" };
    await run("publish", { type: "job", stream: "commands" });
    await run("stream.consume", { ...builders, consumer: "thr_b" });
    expect((await api.theirs()).pending).toEqual({ thr_b: 8, "ci:thr_b": 1 });
    expect((await run("stream.ack", { ...builders, ids: [8, 9] })).result).toEqual({ acked: 1 });
  });

  test("opens /ws as a browser does, and hears nothing there of others' mail", async () => {
    const url = `${api.url.replace("http", "ws")}/ws?after=0`;
    await once(new WebSocket(url, ["bus", "wrong"]), "error");
    const ws = new WebSocket(url, [await api.key({ read_only: true }), "bus"]);
    let heard = "";
    ws.onmessage = ({ data }) => {
      heard += data;
    };
    // The snapshot comes first, and would have the last event before the older ones have come.
    await expect.poll(() => heard).toContain("snapshot");
    await api.a.call("publish", { type: "the.end" });
    await expect.poll(() => heard).toContain("the.end");
    expect(ws.protocol).toBe("bus");
    expect(heard).toContain("bus.claim.acquired");
    expect(heard).not.toMatch(/PRIVATE|bus\.message/);
    ws.close();
  });

  test("lasts 90 days, unless it is told otherwise", async () => {
    const create = (input) => api.admin.call("key.create", { thread: "ci", ...input });
    const { created, expires } = await create({});
    expect(Date.parse(expires) - Date.parse(created)).toBe(90 * 86_400_000);
    expect((await create({ expires: "Never" })).expires).toBeNull();
  });

  describe("with bus hold", () => {
    const env = { BUS_URL: api.url, BUS_API_KEY: key };
    const hold = (...rest: string[]) => ["hold", "lock:ci", "--reason", "test", ...rest];

    test("keeps two jobs of one key apart, and leaves no thread", async () => {
      const script = `"$0" "$1" check lock:ci >/dev/null && echo held && read _`;
      const first = world.spawn(hold("--", "sh", "-c", script, process.execPath, BUS), env);
      const firstEnded = finished(first);
      await once(first.stdout, "data");
      expect(await world.run(hold("--", "echo", "ran"), env)).toMatchObject({
        code: 75,
        stdout: "",
      });
      expect((await run("check", { resource: "lock:ci" })).status).toBe(409);
      const second = world.run(hold("--wait", "--", "echo", "ran"), env);
      const lease = async () => (await run("lease", { resource: "lock:ci" })).result.claim;
      await expect.poll(async () => (await lease()).waiters).toHaveLength(1);

      const name = (await lease()).holder_thread;
      const release = { op: "release", resource: "lock:ci" };
      const other = await api.key({ thread: "ci" });
      const namesake = { "bus-hold": name.slice(0, 17) };
      expect((await api.post(other, release, namesake)).status).toBe(409);
      await api.post(other, { op: "hold.end" }, namesake);
      for (const thread of [name, "thr_a"]) {
        expect((await api.post(other, release, { "bus-hold": thread })).status).toBe(400);
      }

      first.stdin.end("\n");
      expect(await firstEnded).toMatchObject({ code: 0, stdout: "held\n" });
      expect(await second).toMatchObject({ code: 0, stdout: "ran\n" });
      expect(JSON.stringify(await api.admin.call("thread.list"))).not.toContain("hold-");
    });

    test("stops the command when its key is revoked", async () => {
      const { id, key } = await api.admin.call("key.create", { thread: "ci" });
      const args = hold("--ttl", "3s", "--", "sh", "-c", "echo held; sleep 60");
      const running = world.spawn(args, { ...env, BUS_API_KEY: key });
      const ended = finished(running);
      await once(running.stdout, "data");
      await api.admin.call("key.revoke", { id });
      expect(await ended).toMatchObject({
        code: 75,
        stderr: expect.stringMatching(/revoked.*Stopping the command/),
      });
    });
  });
});

test("the documented curl script deploys only while it holds the claim", async () => {
  const machine = world.machine();
  const { url, admin } = await httpOf(machine);
  const [, example] = /## HTTP\n+```sh\n(.*?)```/s.exec(
    readFileSync(join(ROOT, "docs/api.md"), "utf8"),
  );
  chmodSync(world.file("deploy.sh", "#!/bin/sh\necho DEPLOYED"), 0o755);
  const bus = `bus() { "${process.execPath}" "${BUS}" "$@"; }\n`;
  const run = (script: string) => {
    const here = bus + script.replaceAll("127.0.0.1:7421", new URL(url).host);
    return finished(
      spawn("bash", ["-c", here], { cwd: world.dir, env: { ...world.env, ...machine.env } }),
    );
  };
  expect(await run(example)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("DEPLOYED"),
  });

  await admin.as("other").call("claim", { resource: "branch:main", reason: "mine" });
  const withoutClaim = example.replace(/call '\{"op":"claim".*\n/, "");
  expect(withoutClaim).not.toBe(example);
  for (const script of [example, withoutClaim]) {
    const { code, stdout, stderr } = await run(script);
    expect([code, stdout.includes("DEPLOYED")]).toEqual([22, false]);
    expect(stderr).toContain("409");
  }
});
