import fc from "fast-check";
import { expect, test } from "vitest";
import { openBoard, refused } from "./in-process.ts";

const keysOf = ({ tasks }) => tasks.map(({ key }) => Number(key.slice(3)));

async function stocked() {
  const board = await openBoard();
  const { add, plan, finish } = board;
  await board.call(null, "thread.add", { thread: "w" });
  await add({ title: "Rate limit the gateway", kind: "story", labels: ["api"], priority: "high" });
  await add({
    title: "Write docs",
    description: "Say which limit has what rate",
    labels: ["docs"],
  });
  await add({
    title: "Throttling drops requests",
    kind: "bug",
    assignee: "w",
    blocked_by: ["AG-1"],
  });
  await finish(await add({ title: "Café menu", acceptance: ["see https://example.com/menu"] }));
  await plan("comment", { key: "AG-3", text: "seen behind the gateway" });
  return board;
}

test.each([
  ["rate limit", [1, 2]],
  ['"rate limit"', [1]],
  ["“rate limit”", [1]],
  ["gateway", [1, 3]],
  ["thrott*", [3]],
  ["thrott", []],
  ["CAFE", [4]],
  ["https://example.com/menu", [4]],
  ["docs OR menu state:done", [4]],
  ["limit -docs", [1]],
  ["-is:open", [4]],
  ["state:canceled OR state:Done", [4]],
  ["kind:bug OR label:API", [3, 1]],
  ["priority:high", [1]],
  ["assignee:w", [3]],
  ["gateway is:actionable", [1]],
  ["title:docs", []],
])("the search %s finds %j", async (query, found) => {
  const { plan } = await stocked();
  expect(keysOf(await plan("search", { query }))).toEqual(found);
});

test.each([
  ["登录", "修复用户登录失败的问题", "修复用户«登录»失败的问题"],
  ["猫", "黑猫", "黑«猫»"],
  ["webpack", "升级webpack到最新版本", "升级«webpack»到最新版本"],
  ["サーバー", "ＡＰＩｻｰﾊﾞｰのバグ", "API«サーバー»のバグ"],
  ["로그인", "로그인을 수정".normalize("NFD"), "«로그인»을 수정"],
  ["ระบบ", "เข้าสู่ระบบใหม่", "เข้าสู่«ระบบ»ใหม่"],
])("%s is found inside %s", async (query, title, snippet) => {
  const { plan, add } = await openBoard();
  await add({ title });
  await add({ title: "录登 バーサー 인그로" });
  expect((await plan("search", { query })).tasks).toMatchObject([{ key: "AG-1", snippet }]);
});

test("a search has snippets and pages, and sees every earlier change", async () => {
  const { plan, finish, restart } = await stocked();
  const { tasks, next } = await plan("search", { query: "gateway", n: 1 });
  expect([tasks[0].snippet, next]).toEqual(["Rate limit the «gateway»", 1]);
  expect(await plan("search", { query: "gateway", offset: 1 })).toMatchObject({
    tasks: [{ snippet: "seen behind the «gateway»" }],
    next: null,
  });
  await finish("AG-1");
  await plan("edit", { key: "AG-2", expected_revision: 1, title: "Write a manual" });
  restart();
  expect(keysOf(await plan("search", { query: "gateway is:actionable" }))).toEqual([3]);
  expect(keysOf(await plan("search", { query: "docs" }))).toEqual([]);
});

test("a snippet of a long text is the words around its first hit", async () => {
  const { plan, add } = await openBoard();
  await add({ description: `${"before\n".repeat(500)}needle${" afterwards".repeat(500)}` });
  const [{ snippet }] = (await plan("search", { query: "needle" })).tasks;
  expect(snippet).toMatch(/^…(before ){5}«needle»( afterwards){10}…$/);
});

test("an old match in a title is not lost among many newer ones", async () => {
  const { plan } = await stocked();
  const tasks = Array.from({ length: 1_500 }, () => ({ title: "noise", description: "the menu" }));
  await plan("add-many", { project: "AG", tasks });
  expect(keysOf(await plan("search", { query: "menu", n: 1 }))).toEqual([4]);
});

test("any query is answered or refused by name", async () => {
  const { plan, exchange } = await stocked();
  await refused(plan("search", { query: '"rate' }), "invalid", "never closed");
  await refused(plan("search", { query: "a OR" }), "invalid", "OR");
  await refused(plan("search", { query: "state:open" }), "invalid", "backlog, ready");
  const piece = fc.constantFrom(
    ..."\"*-:(){}^+ \0\\'",
    "OR",
    "NOT",
    "NEAR",
    "a",
    "é",
    "\u0301",
    "label",
    "parent",
    "𝒳",
  );
  const property = fc.asyncProperty(fc.string({ unit: piece }), async (query) => {
    const { answer } = await exchange(null, "task.search", { query });
    expect(answer.ok || answer.error.code === "invalid").toBe(true);
  });
  await fc.assert(property, { seed: 3, numRuns: 1_000 });
});

test("a saved search runs by its name", async () => {
  const { plan } = await stocked();
  await refused(plan("saved.add", { name: "bugs", query: "kind:bugs" }), "invalid", "kind:");
  await plan("saved.add", { name: "bugs", query: "kind:bug", project: "ag" });
  expect(keysOf(await plan("search", { saved: "Bugs" }))).toEqual([3]);
  await plan("saved.remove", { name: "bugs" });
  await refused(plan("search", { saved: "bugs" }), "not_found", "task saved list");
});

test.each([
  [{}, [1, 2, 3]],
  [{ all: true, newest: true }, [4, 3, 2, 1]],
  [{ states: ["done"] }, [4]],
  [{ actionable: true }, [1, 2]],
  [{ kind: "bug", assignee: "w" }, [3]],
  [{ labels: ["api"], priority: "low" }, []],
])("the list %j has %j", async (filter, listed) => {
  const { plan } = await stocked();
  expect(keysOf(await plan("list", { project: "AG", ...filter }))).toEqual(listed);
});

test("pages of a sparse filter have every match once, and only this project's", async () => {
  const { plan, add } = await openBoard();
  const tasks = Array.from({ length: 3_000 }, (_, i) => ({
    title: "t",
    labels: i % 700 ? [] : ["rare"],
    backlog: i % 3 === 0,
  }));
  await plan("add-many", { project: "AG", tasks });
  await plan("project.add", { project: "ZZ" });
  await add({ project: "ZZ", labels: ["rare"] });
  const pages = [];
  for (let after: string | null | undefined; after !== null; ) {
    const page = await plan("list", { project: "AG", labels: ["rare"], n: 2, after });
    pages.push(keysOf(page));
    after = page.next;
  }
  expect(pages).toEqual([[1, 701], [1401, 2101], [2801]]);
  expect(keysOf(await plan("search", { query: "label:rare", project: "ZZ" }))).toEqual([1]);
});

test("the pages of a search have every match once, also of more than are ranked", async () => {
  const { plan } = await openBoard();
  const tasks = Array.from({ length: 2_400 }, (_, i) =>
    i % 100 ? { title: "t", description: i % 10 ? "backfill" : "other" } : { title: "backfill" },
  );
  await plan("add-many", { project: "AG", tasks });
  const found = [];
  for (let offset: number | null = 0; offset !== null; ) {
    const page = await plan("search", { query: "backfill", n: 250, offset });
    found.push(...keysOf(page));
    offset = page.next;
  }
  const newestWhere = (fits) => tasks.flatMap((task, i) => (fits(task) ? i + 1 : [])).reverse();
  expect(found).toEqual([
    ...newestWhere(({ title }) => title === "backfill"),
    ...newestWhere(({ description }) => description === "backfill"),
  ]);
});

test("a task's history comes from the event stream", async () => {
  const { plan, task, next } = await stocked();
  await plan("link", { key: "AG-1", type: "relates_to", other: "AG-2" });
  await next("w");
  await task("w", "fail", { key: "AG-1", reason: "timeout" });
  expect(await plan("history", { key: "AG-1" })).toMatchObject([
    { type: "added" },
    { type: "linked", detail: { relates_to: "AG-2" } },
    { type: "leased", detail: { by: "w", state: "in_progress", revision: 3 } },
    { type: "attempt_failed", detail: { reason: "timeout" } },
  ]);
});
