import axe from "axe-core";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { launchChromium } from "./support.ts";

export const DESKTOP = { viewport: { width: 1360, height: 800 } };
export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true };
export const WIDTHS = [
  ["desktop", DESKTOP],
  ["phone", PHONE],
] as const;

/**
 * Gives a test file its `open`. Each test fails if a page throws, breaks its policy, asks another
 * site, or sends its key in a URL.
 */
export function browserForFile() {
  let browser: Browser;
  const faults: string[] = [];
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(() => browser?.close());

  /** Opens the link that `site` printed, and then `route`, such as `#/task/AG-1`. */
  return async function open(
    site: { link: string; url: string; key: string },
    route = "",
    options: BrowserContextOptions = DESKTOP,
  ) {
    const page = await browser.newPage(options);
    page.on("pageerror", ({ message }) => faults.push(message));
    page.on("console", (line) => {
      if (/Content Security|Trusted/.test(line.text())) faults.push(line.text());
    });
    page.on("request", (request) => {
      const [sent] = request.url().split("#");
      if (!sent.startsWith(site.url) || sent.includes(site.key)) faults.push(sent);
    });
    await page.goto(site.link);
    if (route) await page.goto(`${site.url}/${route}`);
    return page;
  };
}

export const textOf = (page: Page, selector: string) =>
  expect.poll(async () =>
    (await page.locator(selector).allInnerTexts()).join(" ").replace(/\s+/g, " "),
  );

/** No serious fault by axe-core, nothing wider than the screen, and by touch no small target. */
export async function expectUsable(page: Page) {
  await expect.poll(() => page.locator(".loading").count()).toBe(0);
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  // Its preloading of style sheets is refused by the page's policy. Describing what passes is slow.
  const { violations } = await page.evaluate<axe.AxeResults>(
    "axe.run({ preload: false, resultTypes: ['violations'] })",
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);

  const width = await page.evaluate(() => document.documentElement.scrollWidth);
  expect(width).toBe(page.viewportSize()?.width);

  if (!(await page.evaluate(() => matchMedia("(pointer: coarse)").matches))) return;
  const small = await page.locator("a, button, input, select, summary").evaluateAll((targets) =>
    targets
      .filter((target) => target.checkVisibility())
      .filter((target) => Math.min(target.offsetWidth, target.offsetHeight) < 44)
      .map((target) => target.outerHTML),
  );
  expect(small).toEqual([]);
}
