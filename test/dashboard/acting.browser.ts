import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import type { Route } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { clientOf, httpOf } from "../api/support.ts";
import { BbMachine } from "../bb/bb-machine.ts";
import { ask, bbThread } from "../bb/support.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { act, begin, confirm, type Fleet, supervisedFleet } from "./acting.ts";
import { browserForFile, DESKTOP, expectUsable, PHONE, textOf, WIDTHS } from "./browser.ts";
import { startDashboard } from "./support.ts";

const world = worldForFile();
const open = browserForFile();
let fleet: Fleet;

beforeAll(async () => {
  fleet = await supervisedFleet(world);
});

describe.each(WIDTHS)("at %s width", (width, screen) => {
  test("an ask from another server is found, read behind 60 reports, and answered", async () => {
    const { a, b, site } = fleet;
    const ref = `lock:${width}`;
    const [{ seq }] = await b.call("question", { to: "a@here", ref, ask: "Which <i>account</i>?" });
    for (let at = 1; at <= 60; at++) {
      await b.call("report", { to: "a@here", ref, status: "working", next: `step ${at}` });
    }
    await expect.poll(() => a.call("log", { ref, n: 100 })).toHaveLength(61);
    const page = await open(site, "#/asks", screen);
    await textOf(page, "#asks").toMatch(/Open asks 1 b@there → a .* Which <i>account<\/i>\?/);
    await expectUsable(page);

    await page.locator("#asks").getByRole("link", { name: ref }).click();
    await page.getByRole("link", { name: "Show earlier messages" }).click();
    await textOf(page, "#conversation ol").toMatch(/account.* step 1 .* step 60 /);
    expect(await act(page.locator("main"), "Answer", { answer: "The work one" })).toMatch(
      /^Sent ack x\d+ to b@there$/,
    );
    await textOf(page, "#conversation li:last-child").toContain("The work one");
    await expect
      .poll(() => b.call("log", { ref, kind: "ack" }))
      .toMatchObject([{ from_thread: "ann@here", ack_of: seq }]);
    expect(await b.call("unanswered", { minutes: 0 })).toEqual([]);
  });
});

test("what is typed outlasts an answer that appears, a refusal and a lost reply", async () => {
  const { a, b, site } = fleet;
  const ref = "pr:acme/api#27";
  const [{ seq }] = await a.call("question", { to: "b@there", ref, ask: "Ready?" });
  const page = await open(site, "#/asks");
  await page.getByRole("searchbox").fill(ref);
  await textOf(page, "#conversation").toContain("Ready?");
  await begin(page.locator("#conversation"), "Send", { to: "nobody", text: "Squash it" });

  await expect
    .poll(() => b.request("ack", { ack_of: seq, answer: "Yes" }))
    .toMatchObject({ ok: true });
  await textOf(page, "#conversation").toMatch(/Ready\?.*answered.*answer: Yes/);
  expect(await confirm(page)).toContain("nobody");
  await page.locator("[name=to]").fill("b@there");
  await page.locator("[name=kind]").selectOption("question");
  const loseReply = (route: Route) => route.fetch().then(() => route.abort());
  await page.route("**/call/question", loseReply, { times: 1 });
  await page.locator("[name=text]").press("Control+Enter");
  await textOf(page, ".refusal").toContain("does not answer");
  expect(await confirm(page)).toMatch(/^Sent question/);
  expect(await a.call("log", { ref, from: "ann" })).toHaveLength(1);
  await textOf(page, "#conversation li:last-child").toMatch(/^ann → b@there .* Squash it/);
  expect(await page.getByRole("searchbox").inputValue()).toBe(ref);
});

test("an ask that was answered meanwhile gets no second answer", async () => {
  const { a, site } = fleet;
  await a.call("thread.add", { thread: "boss" });
  const [{ seq }] = await a.call("question", { to: "boss", ref: "pr:acme/web#88", ask: "Ship?" });
  const page = await open(site, "#/conversation/pr:88");
  const dialog = await begin(page.locator("main"), "Answer", { answer: "Yes" });
  await a.as("boss").call("ack", { ack_of: seq, answer: "Not yet" });
  expect(await confirm(page)).toContain("boss has answered meanwhile: Not yet");
  expect(await dialog.locator("[name=answer]").inputValue()).toBe("Yes");
  expect(await a.call("log", { ref: "pr:88", kind: "ack" })).toHaveLength(1);
});

test("a relative path finds its conversation, and what is sent there joins it", async () => {
  const { here, site } = fleet;
  const repository = dirname(dirname(world.file("repository/src/a.ts")));
  execFileSync("git", ["init", "-q", repository]);
  const inside = here.as("a", repository);
  await succeed(inside("question", "--to", "ann", "--ref", "path:src/a.ts", "--ask", "Mine?"));
  const page = await open(site, "#/conversation/path:src/a.ts");
  await textOf(page, "#conversation").toContain("Mine?");
  await act(page.locator("main"), "Send", { text: "All yours" });
  expect((await inside("log", "--ref", "path:./src/a.ts")).stdout).toMatch(/Mine\?.*All yours/s);
  await succeed(inside("claim", "path:src/a.ts", "--reason", "renaming"));
  await page.goto(`${site.url}/#/claim/path:src/a.ts`);
  await textOf(page, "#holding-0").toContain("renaming");
  await textOf(page, "#timeline").toContain("a.ts");
  await succeed(inside("release", "path:src/a.ts"));
});

test("an ask between two other servers is listed without its text, and cannot be answered", async () => {
  const { b, relay, site } = fleet;
  const c = await clientOf(await world.machine("far").connect(relay), "c");
  await c.call("join", { description: "reviews" });
  await c.call("question", { to: "b@there", ref: "lock:far", ask: "private" });
  const page = await open(site, "#/asks");
  const row = "#asks li:has-text('lock:far')";
  await textOf(page, row).toMatch(
    /^c@far → b@there \w+ question x\d+ · \w+ · lock:far sealed for there$/,
  );
  const [{ seq }] = await b.call("log", { ref: "lock:far" });
  await b.call("ack", { ack_of: seq, answer: "ok" });
  await textOf(page, row).toBe("");
});

test("a force needs a reason, which the holder is told, and spares a later holder", async () => {
  const { a, b, site } = fleet;
  const wanted = { resource: "lock:deploy", reason: "ship", shared: true };
  await b.call("claim", wanted);
  const page = await open(site, "#/claim/lock:deploy");
  const dialog = await begin(page.locator("main"), "Force");
  await page.keyboard.press("Enter");
  expect(await dialog.locator("input:invalid").count()).toBe(1);
  await page.keyboard.type("It hangs");
  await a.call("claim", { ...wanted, wait: true });
  expect(await confirm(page)).toBe("Took lock:deploy from b@there. It went to a@here");
  await expect
    .poll(async () => JSON.stringify(await b.call("log", { to: "b" })))
    .toContain("It hangs");

  await a.call("claim", wanted);
  await page.getByRole("link", { name: "claims" }).click();
  await begin(page.locator("#claims tr", { hasNotText: "b@there" }), "Force", {
    reason: "Too late",
  });
  await a.call("release", { resource: "lock:deploy", shared: true });
  await b.call("claim", wanted);
  expect(await confirm(page)).toContain("token");
  expect((await b.call("holdings", { key: "lock:deploy" })).claims).toMatchObject([
    { holder: "b" },
  ]);
});

test("what needs a person is dealt with where it is listed", async () => {
  const { a, b, relay, site } = fleet;
  const lost = await world.machine("lost").connect(relay);
  const d = await clientOf(lost, "d");
  await d.call("join", { description: "restores" });
  await d.call("claim", { resource: "lock:db", reason: "restore", shared: true });
  await lost.stop();
  await a.call("claim", { resource: "lock:db", reason: "migrate", shared: true, wait: true });
  await a.call("task.project.add", { project: "AG" });
  const { key } = await a.call("task.add", { project: "AG", title: "Migrate" });
  await a.call("task.take", { key });
  await a.call("task.fail", { key, reason: "No disk", final: true });
  await a.call("question", { to: "ann", ref: "lock:db", ask: "Go ahead?" });
  await b.call("question", { to: "a@here", ref: "lock:db", ask: "From afar?" });
  await b.call("config.set", { key: "attentionAsk", value: "0s" });
  for (const key of ["attentionAsk", "attentionClaim"]) {
    await a.call("config.set", { key, value: "0s" });
  }

  const page = await open(site, "#/attention", PHONE);
  const item = (hasText: string) => page.locator("#attention li", { hasText });
  expect(await act(item("No disk"), "Retry")).toBe("AG-1 is ready");
  await expectUsable(page);
  expect(await act(item("Go ahead?"), "Answer", { answer: "Yes" })).toMatch(/^Sent ack #\d+ to a$/);
  expect(await act(item("From afar?"), "Answer", { answer: "No" })).toMatch(/ to b@there$/);
  const forced = await act(item("restore"), "Force", { reason: "Offline" });
  expect(forced).toBe("Took lock:db from d@lost. It went to a@here");
  await textOf(page, "#attention").not.toMatch(/No disk|Go ahead|From afar|restore/);
});

test("it acts over TLS, through BUS_URL", async () => {
  const { a, here } = fleet;
  const { url, key } = await httpOf(here);
  const env = { BUS_URL: url, BUS_API_KEY: await key({ thread: "remote", wide: true }) };
  const tls = makeCertificates(world.dir, "dashboard");
  const flags = ["--as", "remote", "--tls-cert", tls.cert, "--tls-key", tls.key];
  const site = await startDashboard(world.machine(), env, ...flags);
  expect(site.url).toMatch(/^https:/);
  await a.call("question", { to: "remote", ref: "lock:tls", ask: "There?" });
  const page = await open(site, "#/conversation/lock:tls", { ...DESKTOP, ignoreHTTPSErrors: true });
  await act(page.locator("main"), "Answer", { answer: "Here" });
  expect(await a.call("log", { ref: "lock:tls" })).toMatchObject([
    { state: "answered" },
    { from_thread: "remote" },
  ]);
});

test("on a home that bb serves, an answer wakes the agent that asked", async () => {
  const machine = new BbMachine(world);
  const [asker, asked] = await Promise.all([bbThread(machine), bbThread(machine)]);
  await succeed(asker.run(...ask(asked.id)));
  const page = await open(await startDashboard(machine, {}, "--as", "ann"), "#/asks");
  await act(page.locator("#asks"), "Answer", { answer: "Because" });
  await expect
    .poll(asker.wakes)
    .toMatchObject([{ text: expect.stringMatching(/from ann.*Because/) }]);
});
