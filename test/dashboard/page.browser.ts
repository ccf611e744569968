import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import type { Client } from "../../packages/interfaces/client/client.ts";
import { clientOf } from "../api/support.ts";
import { type Machine, succeed, World } from "../support/world.ts";
import { launchChromium, startDashboard } from "./support.ts";

let browser: Browser;
let world: World;
let machine: Machine;
let site: Awaited<ReturnType<typeof startDashboard>>;
let a: Client;
let b: Client;
/** What the page must never do: throw, break its policy, or send its key in a URL or elsewhere. */
let faults: string[];

beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

beforeEach(async () => {
  world = new World();
  machine = world.machine("here");
  site = await startDashboard(machine);
  a = await clientOf(machine, "a");
  b = a.as("b");
  await a.call("thread.add", { thread: "b" });
  faults = [];
});
afterEach(async () => {
  await world.close();
  expect(faults).toEqual([]);
});

async function open(link = site.link, options: BrowserContextOptions = {}) {
  const page = await browser.newPage(options);
  world.onClose(() => page.close());
  page.on("pageerror", ({ message }) => faults.push(message));
  page.on(
    "console",
    (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  page.on("request", (request) => {
    const [sent] = request.url().split("#");
    if (!sent.startsWith(site.url) || sent.includes(site.key)) faults.push(sent);
  });
  await page.goto(link);
  return page;
}

const textOf = (page: Page, selector: string) =>
  expect.poll(async () =>
    (await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " "),
  );

test("claims, their queue, asks and the timeline follow the server, and time left counts down", async () => {
  const page = await open();
  await textOf(page, "#claims").toContain("Nobody holds anything");
  await a.call("claim", { resource: "pr:7", reason: "merge", ttl: "10m" });
  await b.call("claim", { resource: "pr:7", reason: "rebase", wait: true });
  await textOf(page, "#claims tbody").toMatch(/^pr:7 merge a (10m|9m.*) b$/);
  const left = await page.locator("#claims time").innerText();
  await textOf(page, "#claims time").not.toBe(left);

  await a.call("question", { to: "b", ref: "pr:7", ask: "older?" });
  const [{ seq }] = await b.call("help", { to: "a", ref: "pr:8", blocked_on: "newer" });
  await textOf(page, "#asks").toMatch(/older\?.*newer/);
  await a.call("ack", { ack_of: seq, answer: "done" });
  await textOf(page, "#asks").not.toContain("newer");

  await a.call("release", { resource: "pr:7" });
  await textOf(page, "#claims tbody").toMatch(/^pr:7 ?to be confirmed rebase b/);
  const bars = page.locator("#timeline li");
  expect(await bars.evaluateAll((all) => all.map((bar) => bar.ariaLabel))).toEqual([
    expect.stringMatching(/^a, .*\(released\): merge$/),
    expect.stringMatching(/^b, .* to now: rebase$/),
  ]);
});

test.each(["stop", "crash"] as const)(
  "it says that it is out of date after a %s, and recovers",
  async (end) => {
    await a.call("claim", { resource: "lock:before", reason: "r" });
    const page = await open();
    await textOf(page, "#claims").toContain("lock:before");
    await machine[end]();
    await textOf(page, "[role=alert]").toContain("the local server has stopped");
    await succeed(machine.as("a")("claim", "lock:after", "--reason", "r"));
    await textOf(page, "#claims").toMatch(/lock:after.*lock:before/);
    await textOf(page, "[role=alert]").toBe("");
  },
);

test("it shows peers by server, and the relay's state", async () => {
  const relay = await world.relay();
  const there = await world.machine("there").connect(relay);
  await machine.connect(relay);
  const page = await open();
  await succeed(there.as("c")("join", "--description", "reviews"));
  await succeed(there.as("c")("claim", "pr:9", "--reason", "merge", "--shared"));
  await textOf(page, "#peers").toMatch(/here this server Not joined: .* there online c reviews/);
  await textOf(page, "#claims tbody").toMatch(/^pr:9 ?shared merge c@there/);
  await textOf(page, "[role=status]").toContain("Relay connected");
  await there.stop();
  await textOf(page, "#peers").toContain("there offline");
  await relay.stop();
  await textOf(page, "[role=status]").toContain("Relay down");
  await textOf(page, "#peers").toContain("there unknown");
});

test("with 10,000 claims it draws a screenful, finds any one, and stays live", async () => {
  await Promise.all(
    Array.from({ length: 10_000 }, (_, i) =>
      a.call("claim", { resource: `lock:n${i}`, reason: "r" }),
    ),
  );
  const page = await open();
  await textOf(page, "#claims header").toBe("Claims 50 of 10,000");
  expect(await page.locator("*").count()).toBeLessThan(1_500);
  const fetched = await page.evaluate(() =>
    performance.getEntriesByType("resource").map((entry) => entry.decodedBodySize),
  );
  expect(Math.max(...fetched)).toBeLessThan(100_000);
  await b.call("claim", { resource: "lock:n17", reason: "r", wait: true });
  await textOf(page, "#claims tbody tr:first-child").toMatch(/^lock:n17 .* b$/);
  await page.getByLabel("Filter claims").fill("n4321");
  await textOf(page, "#claims .ref").toBe("lock:n4321");
});

test("users' text is shown as text, and fits a phone", async () => {
  const markup = "<img src=x onerror=alert(1)></p><b>\u202e";
  const resource = `lock:<i>${"w".repeat(500)}`;
  await a.call("claim", { resource, reason: markup });
  await a.call("question", {
    to: "b",
    ref: resource,
    ask: markup,
    body: `${"w".repeat(300)}\n${markup}`,
  });
  const page = await open(site.link, { viewport: { width: 360, height: 740 } });
  for (const selector of ["#claims", "#asks", "#conversation p", "#conversation blockquote"]) {
    await textOf(page, selector).toContain("<img src=x onerror=alert(1)></p><b>\\u202e");
  }
  expect(await page.locator("main img, main b, .ref i").count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
});

test("the keyboard filters and opens a conversation, and keeps its place through an update", async () => {
  for (const resource of ["pr:1", "pr:2"]) await a.call("claim", { resource, reason: "r" });
  await a.call("finding", { to: "b", ref: "pr:001", what: "a leak", filed: "no" });
  const page = await open();
  await textOf(page, "#claims .ref").toBe("pr:2 pr:1");
  await page.keyboard.type("/pr:1");
  await textOf(page, "#claims .ref").toBe("pr:1");
  await page.keyboard.press("Tab");
  await a.call("claim", { resource: "pr:10", reason: "r" });
  await textOf(page, "#claims .ref").toBe("pr:10 pr:1");
  await page.keyboard.press("Enter");
  await textOf(page, "#conversation").toContain("what: a leak");
  await textOf(page, ":focus").toBe("Conversation");
  await page.reload();
  await textOf(page, "#conversation").toContain("what: a leak");
  expect(page.url()).not.toContain(site.key);
});

test("the board appears with a project, follows its tasks, and shows another on choice", async () => {
  const page = await open();
  await textOf(page, "#claims").toContain("Nobody");
  expect(await page.locator("#board").count()).toBe(0);
  for (const project of ["AG", "WEB"]) await a.call("task.project.add", { project });
  await a.call("task.add", { project: "AG", title: "<b>schema</b>", priority: "high" });
  for (let i = 0; i < 10; i++) await a.call("task.add", { project: "AG", title: "backfill" });
  await textOf(page, "[data-state=ready]").toMatch(
    /^Ready 11 AG-1 ?high <b>schema<\/b> .* and 3 more$/,
  );
  await b.call("task.next", { project: "AG" });
  await textOf(page, "[data-state=in_progress]").toMatch(/^In progress 1 AG-1.* b .* left$/);
  await b.call("task.done", { key: "AG-1", evidence: "landed" });
  await textOf(page, "[data-state=done]").toMatch(/^Done 1 AG-1/);
  await a.call("task.pause", { project: "AG" });
  await textOf(page, "#board header").toContain("paused");
  await page.getByLabel("Project").selectOption("WEB");
  await textOf(page, ".lanes").toBe("Ready 0 In progress 0 Done 0");
});

test("it follows the system's light or dark", async () => {
  const page = await open();
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe("rgb(244, 245, 248)");
  await page.emulateMedia({ colorScheme: "dark" });
  expect(await background()).toBe("rgb(14, 16, 21)");
});

test("without the key it shows nothing, and takes a pasted link", async () => {
  await a.call("claim", { resource: "pr:1", reason: "r" });
  const page = await open(site.url);
  const paste = async (text: string) => {
    await page.getByLabel("Key").fill(text);
    await page.keyboard.press("Enter");
  };
  await textOf(page, "h1").toBe("This dashboard needs a key");
  await paste("wrong");
  await textOf(page, "h1").toBe("That key does not open this dashboard");
  await paste(` ${site.link} `);
  await textOf(page, "#claims").toContain("pr:1");
});
