import { beforeAll, describe, expect, test, vi } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { PATIENCE } from "../support/patience.ts";
import { succeed } from "../support/world.ts";
import { act, begin, confirm, type Fleet, supervisedFleet } from "./acting.ts";
import { browserForFile, expectUsable, textOf, WIDTHS } from "./browser.ts";
import { startDashboard } from "./support.ts";

const world = worldForFile();
const open = browserForFile();
let fleet: Fleet;

const TITLE = `Move <b>orders</b> ${"to the new schema ".repeat(9)}for good`;
const REASON = `${"The lock timed out again. ".repeat(12)}Ask the owner.`;

/** A project that `there` shares. `b` has failed its task 2, and task 3 waits for that. */
async function sharedProject(project: string, tasks: number) {
  const { a, b, there } = fleet;
  await b.call("task.project.add", { project });
  const plan = [
    { title: "Design it", name: "design" },
    { title: TITLE, name: "move", description: "First line\nSecond line", blocked_by: ["design"] },
    { title: "Drop the old table", blocked_by: ["move"] },
    ...Array.from({ length: tasks - 3 }, (_, at) => ({ title: `Backfill shard${at + 4}` })),
  ];
  await b.call("task.add-many", { project, tasks: plan });
  await succeed(there.bus("task", "share", project));
  const key = (number: number) => `${project}-${number}@there`;
  await b.call("task.take", { key: key(1) });
  await b.call("task.done", { key: key(1), evidence: "drawn" });
  await vi.waitFor(() => a.call("task.take", { key: key(2) }), PATIENCE.expect.poll);
  await a.call("task.release", { key: key(2) });
  await b.call("task.take", { key: key(2) });
  await b.call("task.fail", { key: key(2), reason: REASON, final: true });
  return key;
}

beforeAll(async () => {
  fleet = await supervisedFleet(world);
  await sharedProject("BIG", 60);
  await fleet.b.call("question", { to: "a@here", ref: "task:BIG-2", ask: "Whose lock?" });
});

describe.each(WIDTHS)("at %s width", (width, screen) => {
  test("any task of another server's board can be found, and read whole", async () => {
    const page = await open(fleet.site, "#/board/BIG", screen);
    await textOf(page, ".lanes h2").toBe("Failed 1 Waiting 1 Ready 57 In progress 0 Done 1");
    await expectUsable(page);

    await page.getByRole("link", { name: "and 51 more" }).click();
    await page.getByRole("link", { name: "Next" }).click();
    await textOf(page, "#tasks .task").toMatch(/^BIG-54@there .* BIG-60@there Backfill shard60$/);
    for (const [typed, found] of [
      ["big-37", "BIG-37@there Backfill shard37"],
      ["41", "BIG-41@there Backfill shard41"],
      ["utf-8", ""],
      ["backfill shard59", "BIG-59@there Backfill shard59"],
    ]) {
      await page.getByRole("searchbox").fill(typed);
      await textOf(page, "#tasks .task").toBe(found);
    }
    await page.getByRole("searchbox").fill("second lin");
    await page.getByRole("link", { name: "BIG-2@there" }).click();

    await textOf(page, "h1").toBe(`BIG-2@there ${TITLE}`);
    await textOf(page, "#brief dl").toBe(`Reason ${REASON} Description First line Second line`);
    await textOf(page, "#blockers .task").toBe("BIG-1@there Design it");
    await textOf(page, "#dependants li").toMatch(
      /Drop the old table waits for its blockers waiting/,
    );
    await textOf(page, "#details").toMatch(/Worked on by b@there a Attempts 1 of 3 failed/);
    await textOf(page, "#conversation").toContain("Whose lock?");
    await expectUsable(page);
    await page.goBack();
    await expect.poll(() => page.getByRole("searchbox").inputValue()).toBe("second lin");
  });

  test("a person adds, retries, approves, reassigns and cancels, and the other server sees it", async () => {
    const { a, b, site } = fleet;
    const project = width.toUpperCase();
    const key = await sharedProject(project, 4);
    const shown = (number: number) => b.call("task.show", { key: key(number) });
    const page = await open(site, `#/board/${project}@there`, screen);
    const main = page.locator("main");

    await begin(main, "Add task", { title: "Tell support", assignee: "b@there" });
    await expectUsable(page);
    expect(await confirm(page)).toBe(`Added ${key(5)}`);
    expect(await shown(5)).toMatchObject({
      creator: "ann@here",
      assignee: "b",
      priority: "medium",
    });

    const retried = await act(page.locator("#failed"), "Retry", { text: "The lock is free" });
    expect(retried).toBe(`${key(2)} is ready`);
    const { claimed } = await b.call("task.take", { key: key(2) });
    expect(claimed?.comments).toMatchObject([{ author: "ann@here", text: "The lock is free" }]);
    await b.call("task.review", { key: key(2), evidence: "moved" });
    await begin(page.locator("#in_review"), "Approve");
    await textOf(page, "dialog").toContain("Evidence: moved");
    expect(await confirm(page)).toBe(`${key(2)} is done`);

    await b.call("task.take", { key: key(3) });
    await page.locator("#in_progress .task").click();
    const heading = page.locator(".heading");
    expect(await act(heading, "Reassign", { to: "a" })).toBe(`${key(3)} is for a`);
    await a.call("task.take", { key: key(3) });
    await textOf(page, "#details").toContain("Leased to a");

    await begin(heading, "Cancel task");
    await textOf(page, "dialog").toContain("loses the lease");
    await page.keyboard.press("Escape");
    expect((await shown(3)).state).toBe("in_progress");
    expect(await act(heading, "Cancel task", { reason: "keep it" })).toBe(`${key(3)} is cancelled`);
    expect(await shown(3)).toMatchObject({ state: "cancelled", reason: "keep it" });
  });
});

test("an action on a task that has changed meanwhile is refused, and changes nothing", async () => {
  const { a, site } = fleet;
  await a.call("task.project.add", { project: "OWN" });
  const { key } = await a.call("task.add", { project: "OWN", title: "Rotate the key" });
  await a.call("task.move", { key, state: "blocked" });
  const page = await open(site, "#/board/own");
  await begin(page.locator("#blocked"), "Unblock", { text: "Go on" });
  await a.call("task.move", { key, state: "ready" });
  await a.call("task.take", { key });
  await a.call("task.done", { key, evidence: "rotated" });
  expect(await confirm(page)).toContain("OWN-1 has changed, and is done now");
  expect(await a.call("task.show", { key })).toMatchObject({ evidence: "rotated", comments: [] });
});

test("a lease can be forced, and a paused board resumed", async () => {
  const { b, site } = fleet;
  const key = await sharedProject("STOP", 4);
  await b.call("task.take", { key: key(4) });
  await b.call("task.pause", { project: "STOP" });
  const page = await open(site, `#/claim/task:${key(4)}`);
  expect(await act(page.locator("main"), "Force", { reason: "Hung" })).toMatch(/^Took task:STOP-4/);
  await page.goto(`${site.url}/#/board/STOP`);
  expect(await act(page.locator("main"), "Resume")).toContain("no longer paused");
  expect((await b.call("task.next", { project: "STOP" })).claimed?.key).toBe("STOP-4");
});

test("a shared board is found under either name, and the overview counts its waiting tasks", async () => {
  const { a, here, site } = fleet;
  await a.call("task.project.add", { project: "AA" });
  await a.call("task.add", { project: "AA", title: "Launch", signal: "go" });
  await a.call("task.add", { project: "AA", title: "Prepare" });
  await succeed(here.bus("task", "share", "AA"));
  await a.call("task.take", { key: "AA-2" });
  const page = await open(site, "#/board/AA@here");
  await textOf(page, "#waiting").toContain("Launch");
  await page.goto(`${site.url}/#/claim/task:AA-2`);
  await textOf(page, "#holding-0").toContain("task:AA-2@here");
  await page.goto(`${site.url}/#/`);
  await page
    .locator("#boards li", { hasText: "AA" })
    .getByRole("link", { name: "1 waiting" })
    .click();
  await textOf(page, "main").toContain("Launch");
});

test("without --as, a task has no buttons", async () => {
  const page = await open(await startDashboard(fleet.here), "#/task/big-2");
  await textOf(page, "#blockers").toContain("Design it");
  expect(await page.locator("main button").count()).toBe(0);
});
