// Draws the pictures of docs/dashboard.md from a made-up hour on three real servers:
//   npx tsx test/dashboard/screenshot.ts [DIRECTORY, for every view in light, in dark and on a phone]
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { BrowserContextOptions } from "playwright-core";
import { openHomeDatabase } from "../../local-server/store/home.ts";
import { MINUTE } from "../../packages/base/core/duration.ts";
import { InProcess } from "../events/in-process.ts";
import { type Machine, ROOT, succeed, World } from "../support/world.ts";
import { launchChromium, startDashboard } from "./support.ts";

const PR = "pr:acme/api#412";
const claim = (resource: string, reason: string, ttl: string, wait = false) =>
  ["claim", { resource, reason, ttl, wait }] as const;
const release = (resource: string) => ["release", { resource }] as const;
const task = (title: string, more = {}) =>
  ["task.add", { project: "API", title, ...more }] as const;

/** Minutes ago, who, and what. */
const HOUR_GONE = [
  [59, "api", ["task.project.add", { project: "API", name: "The public API" }]],
  [59, "api", task("Page the orders list")],
  [59, "api", task("Index orders by time", { priority: "high" })],
  [59, "api", task("Drop offset paging", { blocked_by: ["API-2"] })],
  [59, "api", task("Retries never stop on a 409", { kind: "bug", priority: "urgent" })],
  [59, "api", task("Rate limits for each key", { backlog: true })],
  [59, "api", task("Rotate the webhook secret")],
  [59, "api", task("Return the cursor in a Link header")],
  [58, "api", ["task.take", { key: "API-6" }]],
  [58, "api", ["task.block", { key: "API-6", reason: "needs access to the vault" }]],
  [58, "api", ["task.take", { key: "API-1" }]],
  [57, "api", claim("branch:main", "merge #408", "30m")],
  [55, "infra", claim("lock:staging-db", "restore last night's dump", "14m")],
  [52, "api", claim(PR, "add cursor paging", "40m")],
  [48, "api", ["task.done", { key: "API-1", evidence: "#412" }]],
  [46, "api", release("branch:main")],
  [44, "web", claim("branch:main", "merge #409", "30m")],
  [42, "docs", claim("branch:docs/paging", "document cursor paging", "2h")],
  [38, "tests", claim("lock:staging-db", "run the migration suite", "30m")],
  [37, "tests", ["task.take", { key: "API-4" }]],
  [36, "tests", ["task.fail", { key: "API-4", reason: "the retry test hangs", final: true }]],
  [35, "web", release("branch:main")],
  [
    31,
    "api",
    ["handoff", { to: "review", ref: PR, done: "paging and its tests", next: "check the index" }],
  ],
  [30, "api", release(PR)],
  [29, "review", ["ack", { ack_of: 3, answer: "Taking it now", ref: PR }]],
  [29, "review", claim(PR, "review the paging change", "35m")],
  [27, "docs", claim("branch:main", "merge #410", "30m")],
  [26, "web", ["task.take", { key: "API-7" }]],
  [22, "web", ["task.review", { key: "API-7", evidence: "#414" }]],
  [21, "tests", release("lock:staging-db")],
  [19, "docs", release("branch:main")],
  [
    18,
    "review",
    ["question", { to: "api", ref: PR, ask: "Is the cursor stable when rows share a timestamp?" }],
  ],
  [17, "infra", ["task.take", { key: "API-2", ttl: "1h" }]],
  [16, "infra", claim("lock:staging-db", "rehearse the index migration", "45m")],
  [12, "web", claim("branch:main", "merge #411 once CI is green", "30m")],
  [9, "tests", claim("branch:main", "merge #413", "30m", true)],
  [
    7,
    "tests",
    [
      "help",
      {
        to: "infra",
        ref: "lock:staging-db",
        blocked_on: "The load test needs staging for ten minutes",
      },
    ],
  ],
  [6, "tests", claim("lock:staging-db", "load test", "15m", true)],
  [4, "api", claim("branch:main", "merge #412", "30m", true)],
] as const;

async function liveAnHour({ home }: Machine) {
  mkdirSync(home, { mode: 0o700 });
  const past = new InProcess(openHomeDatabase(home));
  for (const [, thread] of HOUR_GONE) await past.bus.call("thread.add", { thread });
  for (const [minutesAgo, thread, [op, input]] of HOUR_GONE) {
    past.aheadMs = -minutesAgo * MINUTE;
    await past.bus.as(thread).call("recv");
    await past.bus.as(thread).call(op, input);
  }
  past.close();
}

const WIDE = { viewport: { width: 1360, height: 800 } };
const LOOKS = {
  light: WIDE,
  dark: { ...WIDE, colorScheme: "dark" },
  phone: { viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true },
} as const;
const ROUTES = [
  ...["overview", "attention", "claims", "claim/branch:main", "fleet", "thread/api", "history"],
  ...["board/API", "task/API-4", "asks", `conversation/${PR}`],
];

const world = new World();
const browser = await launchChromium();
try {
  const [laptop, ci, desk] = ["laptop", "ci", "desk"].map((name) => world.machine(name));
  await liveAnHour(laptop);
  const relay = await world.relay();
  for (const [machine, members] of [
    [laptop, { api: "builds the REST API", review: "reviews pull requests" }],
    [ci, { release: "tags and deploys" }],
    [desk, { mobile: "builds the iOS client" }],
  ] as const) {
    await machine.connect(relay);
    for (const [thread, description] of Object.entries(members)) {
      await succeed(machine.as(thread)("join", "--description", description));
    }
  }
  await succeed(ci.as("release")("claim", "lock:deploy", "--reason", "ship 2.14.0", "--shared"));
  await desk.stop();
  await succeed(laptop.bus("config", "set", "attentionAsk", "15m"));
  await succeed(laptop.bus("config", "set", "attentionOffline", "0"));
  const asked = ["--to", "mobile@desk", "--ref", PR, "--ask", "Does the app still page by offset?"];
  await succeed(laptop.as("api")("question", ...asked));
  while (!(await laptop.bus("attention")).stdout.includes("desk is offline"));

  const site = await startDashboard(laptop, {}, "--as", "ann");
  const draw = async (path: string, route: string, options: BrowserContextOptions) => {
    const page = await browser.newPage(options);
    await page.goto(site.link);
    await page.goto(`${site.url}/#/${route}`);
    await page.locator("main:has(h1):not(:has(.loading))").waitFor();
    // Playwright's own full page would end the emulation of touch.
    const size = await page.locator("body").boundingBox();
    if (size) await page.setViewportSize({ ...size, height: Math.ceil(size.height) });
    await page.screenshot({ path });
    await page.close();
  };
  const directory = process.argv[2];
  if (directory) {
    for (const [look, options] of Object.entries(LOOKS)) {
      for (const route of ROUTES) {
        await draw(join(directory, `${route.split("/")[0]}-${look}.png`), route, options);
      }
    }
  } else {
    const images = join(ROOT, "docs/images");
    await draw(join(images, "dashboard.png"), "overview", LOOKS.light);
    await draw(join(images, "dashboard-board.png"), "board/API", LOOKS.dark);
  }
} finally {
  await browser.close();
  await world.close();
}
