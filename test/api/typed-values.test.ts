import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { readJson } from "../../packages/base/protocol/parse.ts";
import { parseArgv } from "../../packages/interfaces/cli/argv.ts";
import { InProcess } from "../events/in-process.ts";
import { worldForTest } from "../support/lifetime.ts";
import { finished, succeed } from "../support/world.ts";

async function openServer() {
  const running = new InProcess();
  onTestFinished(() => running.close());
  const [a, b] = [running.bus.as("a"), running.bus.as("b")];
  await b.call("claims", {});
  return { a, b };
}

test.each([
  ['[\n{"a":1},\n]', "a comma has nothing after it, at line 3, column 1"],
  ['{"a":1,}', "a comma has nothing after it, at column 8"],
  ['{\n  // mine\n  "a":1}', "it has a comment, at line 2, column 3"],
  ["{'a':1}", 'a text needs plain " quotes, at column 2'],
  ['{"token":secret}', 'a word needs " quotes, at column 10'],
  ['{"a":1\n "b":2}', "a comma or a colon is missing, at line 2, column 2"],
  ['"C:\\Users"', "a backslash must be doubled, at column 5"],
  ['{"a":[1,2\n', "it ends too soon"],
])("the fault in %j is named and placed, and not quoted", (text, fault) => {
  expect(() => readJson(text, "it")).toThrow(new RegExp(`^it is not JSON: ${fault}$`));
});

test("a value may start with --, unless it is a flag of its verb", () => {
  const claim = (reason: string) => parseArgv(["claim", "lock:a", "--reason", reason], "bus");
  expect(claim("--no-verify")).toMatchObject({ input: { reason: "--no-verify" } });
  for (const flag of ["--wait", "--ttl=5m", "--json"]) {
    expect(() => claim(flag)).toThrow("--reason needs a value");
  }
});

test("a task's messages and events are found in any letter case, and a branch's are not", async () => {
  const { a } = await openServer();
  for (const ref of ["task:API-30", "task:api-30", "task:ДЕЛО-1", "branch:Main", "branch:main"]) {
    await a.call("note", { to: "b", ref, body: "x" });
  }
  // Closes the first block of the stream, which is then found through its index.
  await Promise.all(Array.from({ length: 1_024 }, () => a.call("publish", { type: "noise" })));
  for (const [ref, found] of [
    ["task:Api-30", ["task:API-30", "task:api-30"]],
    ["task:дело-1", ["task:ДЕЛО-1"]],
    ["branch:main", ["branch:main"]],
  ] as const) {
    expect((await a.call("log", { ref })).map((row) => row.ref)).toEqual(found);
    const { entries } = await a.call("events", { ref });
    expect(entries.map(({ envelope }) => envelope.ref)).toEqual(found);
  }
});

test("a pull request needs no pr: where it names its repository", async () => {
  const { a } = await openServer();
  await a.call("merge-ready", { to: "b", ref: "https://github.com/acme/api/pull/9", gate: "ok" });
  expect(await a.call("log", { ref: "acme/api#9" })).toHaveLength(1);
});

test("a list of branches is refused, and a push to a branch of such a name goes on", async () => {
  const { a } = await openServer();
  const resource = "branch:main,dev";
  await expect(a.call("claim", { resource, reason: "r" })).rejects.toThrow("makes it a list");
  const actions = [{ resource, verb: "push", claimed: [], released: [], forced: false }];
  const inherited = { thread: "a", hosted: false, conversations: [], holds: [] };
  expect(await a.call("hook.guard", { inherited, actions, paths: [] })).toEqual({ refusal: null });
});

test("an ack of a notice goes to the thread that wants the claim, or else just closes it", async () => {
  const { a, b } = await openServer();
  await a.call("claim", { resource: "lock:x", reason: "mine" });
  await b.call("claim", { resource: "lock:x", reason: "too", wait: true });
  const [wanted] = await a.call("recv", {});
  await a.call("ack", { ack_of: wanted.seq, answer: "two minutes" });
  await a.call("release", { resource: "lock:x" });
  const [answer, granted] = await b.call("recv", {});
  expect(answer.text).toContain("two minutes");
  await b.call("ack", { ack_of: granted.seq, answer: "thanks" });
  expect((await b.call("log", {})).slice(-2)).toMatchObject([
    { seq: granted.seq, state: "answered" },
    { to_addr: "bus", state: "read" },
  ]);
});

test("null leaves a field out, unless it is a value of that field", async () => {
  const { a } = await openServer();
  const call = async (op, input) => (await a.exchange(op, input)).answer;
  const unset = { ttl: null, wait: null, idempotency_key: null, of_another_op: null };
  expect(await call("claim", { resource: "lock:a", reason: "r", ...unset })).toMatchObject({
    result: { result: "held" },
  });
  expect(await call("claim", { resource: "lock:a", reason: null })).toMatchObject({
    error: { message: expect.stringContaining("reason: it is missing") },
  });
  await call("task.project.add", { project: "AG" });
  await call("task.add-many", { project: "AG", tasks: [{ title: "t", labels: null }] });
  await call("task.take", { key: "AG-1" });
  await call("task.done", { key: "AG-1", result: null, evidence: null });
  await call("task.add", { project: "AG", title: "u", when: "AG-1=null" });
  expect(await a.call("task.show", { key: "AG-2" })).toMatchObject({ state: "ready" });
});

test("a number, a boolean or a list of one may come as a text", async () => {
  const { a } = await openServer();
  await a.call("task.project.add", { project: "AG" });
  const add = (fields) => a.exchange("task.add", { project: "AG", title: "t", ...fields });
  await add({ estimate: "1.5", backlog: "false", labels: "api" });
  const task = await a.call("task.show", { key: "AG-1" });
  expect(task).toMatchObject({ estimate: 1.5, state: "ready", labels: ["api"] });
  for (const unclear of [{ estimate: "1.500" }, { backlog: "no" }, { acceptance: '["a"]' }]) {
    expect((await add(unclear)).answer.ok).toBe(false);
  }
});

test("a file may be stdin or a pipe, a plan one object, and a token JSON", async () => {
  const world = worldForTest();
  const [machine, relay] = [world.machine("a"), await world.relay()];
  const token = world.file("token", (await relay.admin("token", "a", "--json")).stdout);
  const script = `set -e; command=("$@"); bus() { "\${command[@]}" "$@"; }
    bus connect ${relay.url} --token-file <(cat ${token})
    echo from-stdin | bus note --to t --body-file -
    bus task project add AG
    mkfifo plan; printf '{\\n"title": "from-a-fifo",\\n"kind": null\\n}' > plan &
    bus task add-many AG --file=plan
    bus recv; bus task list`;
  const env = { ...machine.env, BUS_THREAD: "t" };
  const shell = world.spawn([], env, world.dir, ["bash", "-c", script, "bash"]);
  expect((await succeed(finished(shell))).stdout).toMatch(/> from-stdin.*AG-1.*from-a-fifo/s);

  const secret = JSON.parse(readFileSync(token, "utf8")).token;
  const { stderr } = await machine.bus("connect", relay.url, "--token-file", secret);
  expect(stderr).toContain("not the token itself");
  expect(stderr).not.toContain(secret);
});
