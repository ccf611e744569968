import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import type { Client } from "../../packages/interfaces/client/client.ts";
import { clientOf } from "../api/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import type { RelayProcess } from "../support/world.ts";
import { browserForFile, expectUsable, textOf, WIDTHS } from "./browser.ts";
import { startDashboard } from "./support.ts";

// The page is on `here`. Thread a works there, and b on `there`. The last test stops both others.

const world = worldForFile();
const open = browserForFile();
const [here, there] = [world.machine("here"), world.machine("there")];
let relay: RelayProcess;
let site: Awaited<ReturnType<typeof startDashboard>>;
let a: Client;
let b: Client;

const MARKUP = "<img src=x onerror=alert(1)></p><b>\u202e";
const LONG = `${"a long reason ".repeat(12)}ends here`;
const DEEP = `${world.dir}/${"a-deep-folder/".repeat(8)}`;
const PR = "pr:acme/api#27";

beforeAll(async () => {
  relay = await world.relay();
  await Promise.all([here.connect(relay), there.connect(relay)]);
  [site, a, b] = await Promise.all([
    startDashboard(here),
    clientOf(here, "a"),
    clientOf(there, "b"),
  ]);
  await a.call("join", { description: "builds" });
  await b.call("join", { description: `reviews ${MARKUP}` });

  const claims = [
    ...Array.from({ length: 60 }, (_, i) => [`lock:batch-${i}`, i % 2 ? "odd one" : "even one"]),
    [`lock:<i>${"w".repeat(500)}`, MARKUP],
    [`path:${DEEP}one/index.ts`, "edit"],
    [`path:${DEEP}two/index.ts`, "edit"],
    ["lock:busy", LONG],
  ];
  // In turn, since the newest is listed first.
  for (const [resource, reason] of claims) await a.call("claim", { resource, reason });
  for (let i = 1; i <= 8; i++) {
    await a.as(`w${i}`).call("claim", { resource: "lock:busy", reason: `turn ${i}`, wait: true });
  }
  await b.call("claim", { resource: PR, reason: "merge" });

  await b.call("task.project.add", { project: "AG" });
  await b.call("task.share", { project: "AG" });
  await b.call("task.add", { project: "AG", title: MARKUP });
  await b.call("task.take", { key: "AG-1" });
  await b.call("task.fail", { key: "AG-1", reason: "no disk", final: true });
  await a.call("config.set", { key: "attentionAsk", value: "0" });
  await a.call("question", { to: "b@there", ref: PR, ask: MARKUP });

  await a.call("publish", { type: "build.wanted", stream: "commands" });
  const group = { stream: "commands", group: "builders", ack_within: "1s", max_tries: 1 } as const;
  await a.call("stream.consume", group);
});

const follow = (page: Page, panel: string, name: string | RegExp) =>
  page.locator(panel).getByRole("link", { name, exact: true }).first().click();

test.each(WIDTHS)(
  "on a %s, all can be reached from the opening view, and read",
  async (width, size) => {
    const page = await open(site, "", {
      ...size,
      colorScheme: width === "phone" ? "dark" : "light",
    });
    const background = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(background).toBe(width === "phone" ? "rgb(14, 16, 21)" : "rgb(244, 245, 248)");
    const visit = async (panel: string, link: string | RegExp, shown: string, text: RegExp) => {
      await follow(page, panel, link);
      await textOf(page, shown).toMatch(text);
      await expectUsable(page);
      expect(await page.locator("main img, main i:not(.bar), .failure").count()).toBe(0);
      await page.goBack();
      await textOf(page, "h1").toBe("Overview");
    };

    await textOf(page, "#attention .summary").toMatch(
      /^AG-1@there has failed b@there has not answered x1 from a 1 dead letter waits/,
    );
    await textOf(page, "#attention").toContain("<img src=x onerror=alert(1)></p><b>\\u202e");
    await textOf(page, "#servers li").toMatch(
      /^here .* this server online there · 1 joined online$/,
    );
    await textOf(page, "#boards li").toBe("AG@there shared 1 failed");
    await expectUsable(page);

    await visit(
      "#attention",
      /^Needs a person/,
      ".choices",
      /^All 3 Failed 1 No answer 1 Dead letters 1$/,
    );
    await visit(".totals", "1 Dead letters", "#letters", /build.wanted .* by builders/);
    await visit(".totals", "1 Queues", "#claims", /^Matching 1 of 65 held .*lock:busy/);
    await visit("#claims", "and 59 more", "#claims", /<i>w{500} .*/);
    await visit("#claims", "and 5 more", "main", RegExp(`${LONG}.* Queue 8 w1 .* w8 .* turn 8`));
    await visit("#servers", /^there/, "#threads", /^Threads 1 b@there · reviews <img/);
    await visit("#claims", "b@there", "main", /Server there.*pr:acme\/api#27.*ask: <img/);
    await visit("#timeline", "Timeline", "#history", /pr:acme\/api#27 shared b@there took it/);

    await page.goto(`${site.url}/#/claims?q=index.ts`);
    await textOf(page, "#claims .ref").toBe(`path:${DEEP}two/index.ts path:${DEEP}one/index.ts`);
    const isCut = (cell: Element) =>
      cell.scrollWidth > cell.clientWidth || cell.scrollHeight > cell.clientHeight;
    expect(await page.locator("#claims .ref").first().evaluate(isCut)).toBe(false);
  },
);

test("a filter gives true totals, and every match can be reached", async () => {
  const page = await open(site, "#/claims");
  const filter = (words: string) => page.getByRole("searchbox").fill(words);
  await filter("zzz");
  await textOf(page, "#claims").toBe("Matching 0 of 65 held No claim matches.");
  for (const [words, found] of [
    ["ODD batch-59", "lock:batch-59"],
    ["pr:27", PR],
    ["w7", "lock:busy"],
    ["https://github.com/acme/api/pull/27/files", PR],
  ]) {
    await filter(words);
    await textOf(page, "#claims .ref").toBe(found);
  }

  await filter("batch");
  await textOf(page, "#claims footer").toBe("1 to 50 of 60 Next");
  const first = await page.locator("#claims .ref").allInnerTexts();
  await follow(page, "#claims", "Next");
  await textOf(page, "#claims tbody").not.toContain(`${first[0]} `);
  await page.reload();
  await textOf(page, "#claims footer").toBe("51 to 60 of 60 Previous");
  expect(new Set([...first, ...(await page.locator("#claims .ref").allInnerTexts())]).size).toBe(
    60,
  );
  await page.goBack();
  await textOf(page, "#claims footer").toBe("1 to 50 of 60 Next");
  expect(await page.getByRole("searchbox").inputValue()).toBe("batch");

  await page.goto(`${site.url}/#/history?thread=a`);
  await follow(page, "#history", "Older");
  await expect.poll(() => page.locator("#history tbody tr").count()).toBe(14);
  await page.getByLabel("Thread").fill("zzz");
  await textOf(page, "main .empty").toBe("No holding matches. No entry matches.");
  await page.getByLabel("Resource").fill("zzz");
  await textOf(page, "#history").toMatch(/^Newest first .*zzz.* is not a resource/);
});

test("any panel is a few keys away, and the keyboard keeps its place through an update", async () => {
  const page = await open(site);
  await textOf(page, "#claims").toContain("lock:busy");
  for (const [key, focused] of [
    ["j", /^Needs a person/],
    ["j", /^Servers/],
    ["k", /^Needs a person/],
    ["k", /^Overview$/],
    ["k", /^Timeline$/],
    ["5", /^Fleet$/],
    ["2", /^Claims$/],
  ] as const) {
    await page.keyboard.press(key);
    await textOf(page, ":focus").toMatch(focused);
  }
  await page.keyboard.type("/busy");
  await textOf(page, "#claims .ref").toBe("lock:busy");
  await page.keyboard.press("Tab");
  await a.as("c").call("claim", { resource: "lock:busy-too", reason: "r" });
  await textOf(page, "#claims .ref").toBe("lock:busy lock:busy-too");
  await page.keyboard.press("Enter");
  await textOf(page, ":focus").toBe("lock:busy");
  await textOf(page, "main").toContain("turn 8");
});

test("Back returns to the place in a long list, and a link opens it at the top", async () => {
  const page = await open(site, "#/claims");
  const row = page.locator("#claims .ref").nth(40);
  await row.scrollIntoViewIfNeeded();
  const scrolled = () => page.evaluate("scrollY");
  const place = await scrolled();
  expect(place).toBeGreaterThan(500);
  await row.click();
  await textOf(page, "h1").toMatch(/^lock:batch/);
  await page.goBack();
  await expect.poll(scrolled).toBe(place);
  await page.goForward();
  await textOf(page, "h1").toMatch(/^lock:batch/);
  await page.keyboard.press("2");
  await textOf(page, "#claims footer").toContain("1 to 50");
  expect(await scrolled()).toBe(0);
});

test("a shared claim that another server forces, or lets expire, is drawn as lost", async () => {
  const page = await open(site, "#/claim/lock:gate");
  await textOf(page, "main").toContain("Nobody holds this");
  const gate = { resource: "lock:gate", shared: true };
  const c = b.as("c");
  await c.call("join", { description: "forces" });
  await b.call("claim", { ...gate, reason: "first" });
  await b.call("release", gate);
  await b.call("claim", { ...gate, reason: "second" });
  await c.call("release", { ...gate, force: true, reason: "it hangs" });
  await b.call("claim", { ...gate, reason: "third", ttl: "1s" });
  await a.call("claim", { ...gate, reason: "fourth", wait: true });

  const bars = () =>
    page
      .locator("li.bar")
      .evaluateAll((all) => all.map((bar) => `${bar.classList[2]} ${bar.ariaLabel}`));
  await expect
    .poll(bars)
    .toEqual(
      [
        /^released b@there, .*\(released\): first$/,
        /^lost b@there, .*\(forced\): second$/,
        /^lost b@there, .*\(expired\): third$/,
        /^held a@here, .* to now: fourth$/,
      ].map((story) => expect.stringMatching(story)),
    );
  await follow(page, "#timeline", "Timeline");
  await textOf(page, "#history").toMatch(/expired third .* forced by c@there: it hangs second/);
});

test("a thread keeps its colour in every view, whoever else is shown", async () => {
  const page = await open(site);
  const colourOf = async (route: string, thread: string) => {
    await page.goto(`${site.url}/#/${route}`);
    const who = page.locator(".who", { hasText: thread }).first();
    return who.evaluate((link) => getComputedStyle(link).color);
  };
  const colour = await colourOf("claim/lock:busy", "w2");
  expect(await colourOf("fleet?q=w2", "w2")).toBe(colour);
  expect(await colourOf("thread/w2@here", "w2")).toBe(colour);
  expect(await colourOf("thread/w3", "w3")).not.toBe(colour);
});

test("it shows a server that goes offline, and what it still knows without the relay", async () => {
  const page = await open(site, "#/fleet");
  await textOf(page, "[role=status]").toContain("Relay connected");
  await there.stop();
  await textOf(page, "#servers").toMatch(/there · \d joined offline here/);
  await textOf(page, "#threads").toMatch(/b@there .* offline/);
  await relay.stop();
  await textOf(page, "[role=status]").toContain("Relay down");
  await textOf(page, "#servers").toMatch(/there · \d joined unknown/);
  await textOf(page, ".warning").toContain("as last heard");
  await page.keyboard.press("6");
  await textOf(page, "#history").toContain("lock:busy");
});
