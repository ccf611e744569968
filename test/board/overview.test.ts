import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { fitTo } from "../../packages/interfaces/cli/print/width.ts";
import type { Client } from "../../packages/interfaces/client/index.ts";
import { clientOf, httpOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";

const world = worldForFile();
const machine = world.machine();
let bus: Client;

async function start(project: string, tasks: object[]) {
  await bus.call("task.project.add", { project });
  if (tasks.length > 0) await bus.call("task.add-many", { project, tasks });
}
async function board(project: string, width: number | "", env = machine.env) {
  const running = world.run(["task", "board", project], { ...env, COLUMNS: `${width}` });
  return (await succeed(running)).stdout.split("\n").slice(0, -1);
}

beforeAll(async () => {
  bus = await clientOf(machine, "ann");
  await start("AG", [
    { title: "Write the schema" },
    { title: "Backfill the old rows of every table", blocked_by: ["AG-1"] },
    { title: "修复数据库迁移脚本中的一个严重错误", priority: "urgent", kind: "bug" },
    { title: "Deploy 🚀" },
    { title: "Plan" },
  ]);
  for (const key of ["AG-1", "AG-4", "AG-5"]) await bus.call("task.take", { key });
  await bus.call("task.block", { key: "AG-4", reason: "needs a password" });
  await bus.call("task.done", { key: "AG-5" });
});

test("a project stands in as many columns as fit, also through BUS_URL", async () => {
  const expected = [
    "AG  5 task(s)",
    "",
    "ready (2)                        in_progress (1)",
    "──────────────────────────────   ──────────────────────────────",
    "AG-3  urgent  bug                AG-1  ann",
    "> 修复数据库迁移脚本中的一个…    > Write the schema",
    "AG-2  waits for its blockers",
    "> Backfill the old rows of ev…",
    "",
    "blocked (1)                      done (1)",
    "──────────────────────────────   ──────────────────────────────",
    "AG-4                             AG-5",
    "> Deploy 🚀                      > Plan",
    "> (needs a password)",
  ];
  expect(await board("AG", 64)).toEqual(expected);
  const http = await httpOf(machine);
  const remote = {
    BUS_URL: http.url,
    BUS_API_KEY: await http.key({ thread: "ci", read_only: true }),
  };
  expect(await board("ag", 64, remote)).toEqual(expected);
  expect((await board("AG", 110))[2]).toMatch(/^ready .* in_progress .* blocked .* done \(1\)$/);
  expect((await board("AG", 12)).slice(0, 6)).toEqual([
    "AG  5 task(…",
    "",
    "ready (2)",
    "────────────",
    "AG-3  urgen…",
    "> 修复数据…",
  ]);
  expect(new Set(await board("AG", 1))).toEqual(new Set(["…", "", "─"]));
});

test("in a pipe nothing is cut", async () => {
  const listed = (await machine.bus("task", "list", "AG", "--all")).stdout.split("\n");
  expect((await board("AG", "")).slice(2, 5)).toEqual(["ready (2)", listed[2], listed[1]]);
});

test("a hostile title stays in its cell, and starts no line", async () => {
  const titles = ["\x1b[2J\x1b[31mred", "a\nheld AG-9\rb", "\u202eevil\tx", "x".repeat(200)];
  await start("EV", [...titles.map((title) => ({ title })), { title: "left", backlog: true }]);
  const lines = (await board("EV", 51)).slice(4);
  expect(lines.filter((_, at) => at % 2 === 1).map((line) => line.slice(27))).toEqual([
    "> \\u001b[2J\\u001b[31mred",
    "> a\\nheld AG-9\\rb",
    "> \\u202eevil\\tx",
    `> ${"x".repeat(21)}…`,
  ]);
});

test("a text is cut between characters, to exactly its cells", () => {
  const cells = { a: 1, "e\u0301": 1, ｱ: 1, "©": 1, 漢: 2, Ａ: 2, 한: 2, "\u1112\u1161\u11ab": 2 };
  Object.assign(cells, { "🚀": 2, "❤️": 2, "👍🏽": 2, "👩‍👩‍👧": 2, "🇯🇵": 2, "1️⃣": 2, 𠀀: 2 });
  const texts = fc.array(fc.constantFrom(...Object.keys(cells)));
  const sum = (parts: string[]) => parts.reduce((total, part) => total + cells[part], 0);
  const property = fc.property(texts, fc.integer({ min: 1, max: 12 }), (parts, width) => {
    const isCut = sum(parts) > width;
    const kept = parts.filter((_, at) => !isCut || sum(parts.slice(0, at + 1)) < width);
    expect(fitTo(parts.join(""), width)).toBe(
      kept.join("") + (isCut ? "…" : "").padEnd(width - sum(kept)),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("of a large project it counts all, and shows the most urgent and the newest closed", async () => {
  const priority = (i: number) => ({ 1000: "high", 2499: "urgent", 0: "low" })[i];
  await start(
    "BIG",
    Array.from({ length: 2_500 }, (_, i) => ({ title: "t", priority: priority(i) })),
  );
  for (const n of [7, 9, 8, 6])
    await bus.call("task.move", { key: `BIG-${n}`, state: "cancelled" });
  await bus.call("task.pause", { project: "BIG" });
  const { json } = await machine.bus("task", "board", "BIG", "-n", "3", "--json");
  const columns = json.columns.map(({ state, count, tasks }) => [
    state,
    count,
    ...tasks.map(({ key }) => key),
  ]);
  expect(columns).toHaveLength(8);
  expect(columns.filter(([, count]) => count > 0)).toEqual([
    ["ready", 2_496, "BIG-2500", "BIG-1001", "BIG-2"],
    ["cancelled", 4, "BIG-9", "BIG-8", "BIG-7"],
  ]);
  const lines = await board("BIG", 80);
  expect([lines[0], lines.at(-1)]).toEqual(["BIG  2500 task(s)  paused", "and 2491 more"]);
});

test("an empty project says so, and an unknown one is refused", async () => {
  await start("NONE", []);
  expect([await board("NONE", 80), await board("NONE", "")].flat()).toEqual([
    "NONE  0 task(s)",
    "NONE  0 task(s)",
  ]);
  await expect(bus.call("task.board", { project: "NO" })).rejects.toMatchObject({
    code: "not_found",
  });
});

test("task show lists a task's own children, and says how to see the rest", async () => {
  const stories = Array.from({ length: 52 }, (_, i) => ({ title: `story ${i}`, parent: "e" }));
  await start("EP", [{ name: "e", title: "epic", kind: "epic" }, ...stories]);
  await bus.call("task.add", { project: "EP", title: "part\nof it", parent: "EP-2" });
  await bus.call("task.move", { key: "EP-3", state: "cancelled" });
  expect((await machine.bus("task", "show", "EP-2")).stdout).toContain(
    "\n  children:\n    EP-54  ready  medium  subtask  part\\nof it\n",
  );
  const { json, stderr } = await machine.bus("task", "show", "EP-1", "--json");
  expect([json.child_count, json.children.length, json.children[1].state]).toEqual([
    52,
    50,
    "cancelled",
  ]);
  const [, command] = /more children.*: bus (.*)/.exec(stderr);
  const rest = (await machine.bus(...command.split(" "), "--json")).json.tasks;
  expect(rest.map(({ key }) => key)).toEqual(["EP-52", "EP-53"]);
});

test("comments page from the first to the last, also while more are added", async () => {
  const key = "AG-2";
  for (const n of [1, 2, 3, 4, 5]) await bus.call("task.comment", { key, text: `c${n}` });
  const newest = await machine.bus("task", "show", key, "--comments", "2");
  expect(newest.stdout).toMatch(
    /earlier comments: 3\n {2}comment .* by ann {2}\(no. 4\)\n {2}> c4\n/,
  );
  expect(newest.stderr).toContain("--after 0");
  const pages = [];
  for (let after = 0; after !== null; ) {
    const page = await bus.call("task.show", { key, comments: 2, after });
    pages.push(page.comments.map(({ number, text }) => `${number}${text}`));
    if (after === 0) await bus.call("task.comment", { key, text: "c6" });
    after = page.next;
  }
  expect(pages).toEqual([
    ["1c1", "2c2"],
    ["3c3", "4c4"],
    ["5c5", "6c6"],
  ]);
  const middle = await machine.bus("task", "show", key, "--comments", "2", "--after", "1");
  expect(middle.stdout).toContain("earlier comments: 1\n");
  expect(middle.stderr).toContain("--after 3");
  expect(await bus.call("task.show", { key, after: 9 })).toMatchObject({
    comments: [],
    next: null,
  });
  expect((await machine.bus("task", "show", key, "--after", "AG-1")).code).toBe(1);
});

test("hindered tasks are counted and listed apart, stand last, and are still known after a restart", async () => {
  await start("HI", [
    { title: "first" },
    { title: "blocked", blocked_by: ["HI-1"], priority: "urgent" },
    { title: "later", delay: "1h" },
    { title: "signalled", signal: "go" },
    { title: "epic", kind: "epic" },
  ]);
  const seen = async () => {
    const { hindered } = (await bus.call("task.project.list")).find(({ key }) => key === "HI");
    const { tasks } = await bus.call("task.list", { project: "HI", hindered: true });
    const { columns } = await bus.call("task.board", { project: "HI", n: 1 });
    return [hindered, tasks.map(({ key }) => key).join(), columns[1].tasks[0].key];
  };
  expect(await seen()).toEqual([4, "HI-2,HI-3,HI-4,HI-5", "HI-1"]);
  await machine.stop();
  expect(await seen()).toEqual([4, "HI-2,HI-3,HI-4,HI-5", "HI-1"]);
  await bus.call("task.move", { key: "HI-1", state: "cancelled" });
  await bus.call("task.move", { key: "HI-3", state: "backlog" });
  expect(await seen()).toEqual([2, "HI-4,HI-5", "HI-2"]);
});

test("another's leased task is cancelled only by force, and its holder is told why", async () => {
  await start("FO", [{ title: "runaway" }]);
  const bob = bus.as("bob");
  await bob.call("task.take", { key: "FO-1" });
  const cancel = (more) => bus.call("task.move", { key: "FO-1", state: "cancelled", ...more });
  await expect(cancel({ reason: "why" })).rejects.toThrow("only its holder");
  await expect(cancel({ force: true })).rejects.toThrow("needs a --reason");
  expect(await cancel({ force: true, reason: "too costly" })).toMatchObject({ state: "cancelled" });
  expect((await bob.call("recv")).map(({ text }) => text).join()).toMatch(/FORCED.*too costly/);
  await expect(bob.call("task.done", { key: "FO-1" })).rejects.toThrow("it is cancelled");
});
