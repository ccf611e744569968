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

async function data(name: string, { url, key }: Dashboard): Promise<Side> {
  return latency(name, async () => {
    const response = await fetch(`${url}/view`, { headers: { authorization: `Bearer ${key}` } });
    assert.equal(response.status, 200, await response.text());
  });
}

/** From opening the link in Chromium to the frame after the one that has the data. */
async function firstPaint(name: string, { link }: Dashboard, bench: Bench): Promise<Side> {
  const browser = await launchChromium();
  bench.defer(() => browser.close());
  const page = await browser.newPage();
  await page.addInitScript(`window.painted = new Promise((resolve) => {
    const look = () => requestAnimationFrame(document.querySelector("#claims") ? resolve : look);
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
