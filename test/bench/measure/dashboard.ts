import assert from "node:assert/strict";
import { once } from "node:events";
import { launchChromium } from "../../dashboard/support.ts";
import { BUS } from "../../support/world.ts";
import type { Bench } from "../frame/bench.ts";
import type { Side } from "../frame/suite.ts";
import { latency } from "./timing.ts";

type Homes = Record<"large" | "small", { env: NodeJS.ProcessEnv }>;

async function startDashboard(bench: Bench, env: NodeJS.ProcessEnv) {
  const { child } = bench.spawn([process.execPath, BUS, "dashboard", "--json"], {
    env: { PATH: process.env.PATH, ...env },
  });
  const [line] = await once(child.stdout, "data");
  const printed: { link: string; url: string; key: string } = JSON.parse(String(line));
  return printed;
}

type Dashboard = Awaited<ReturnType<typeof startDashboard>>;

/** The opening view, once every panel has its data. */
const DRAWN = "main:has(#attention):not(:has(.loading))";

/** All that the opening view reads, one request after the other. The page itself says what that is. */
async function data(name: string, { link, url, key }: Dashboard): Promise<Side> {
  const browser = await launchChromium();
  const reads = new Map<string, [string, RequestInit]>();
  try {
    const page = await browser.newPage();
    page.on("request", (request) => {
      const [path, body] = [new URL(request.url()).pathname, request.postData()];
      if (request.resourceType() !== "fetch") return;
      const headers = { authorization: `Bearer ${key}` };
      reads.set(path + body, [url + path, { method: request.method(), headers, body }]);
    });
    await page.goto(link);
    await page.locator(DRAWN).waitFor();
  } finally {
    await browser.close();
  }
  return latency(name, async () => {
    for (const read of reads.values()) {
      const answer = await (await fetch(...read)).text();
      assert.ok(JSON.parse(answer).ok, answer);
    }
  });
}

/** From opening the link in Chromium to the frame after the one that has the data. */
async function firstPaint(name: string, { link }: Dashboard, bench: Bench): Promise<Side> {
  const browser = await launchChromium();
  bench.defer(() => browser.close());
  const page = await browser.newPage();
  await page.addInitScript(`window.painted = new Promise((resolve) => {
    const look = () => requestAnimationFrame(document.querySelector("${DRAWN}") ? resolve : look);
    look();
  })`);
  const open = async () => {
    await page.goto(link, { waitUntil: "commit" });
    await page.evaluate("painted");
  };
  return latency(name, open, () => page.goto("about:blank"));
}

/** The dashboard of a suite's large home against that of its small one. */
export function dashboardRows(what: string) {
  return Object.entries({ data, "first paint": firstPaint }).map(([part, timed]) => ({
    name: `the dashboard's ${part}, with ${what}`,
    unit: "ms",
    atMost: 1.5,
    brief: true as const,
    async sides(homes: Homes, bench: Bench) {
      const side = async (size: keyof Homes) =>
        timed(`the ${size} home`, await startDashboard(bench, homes[size].env), bench);
      return { ours: await side("large"), baselines: [await side("small")] };
    },
  }));
}
