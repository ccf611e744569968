import { describe, expect, test } from "vitest";
import { clientOf, httpOf } from "../api/support.ts";
import { BbMachine } from "../bb/bb-machine.ts";
import { makeCertificates } from "../support/certificates.ts";
import { worldForTest } from "../support/lifetime.ts";
import { type Machine, succeed, type World } from "../support/world.ts";
import { act } from "./acting.ts";
import { browserForFile, DESKTOP, PHONE, textOf } from "./browser.ts";
import { startDashboard } from "./support.ts";

const open = browserForFile();

async function homeWithClaims(count: number) {
  const machine = worldForTest().machine();
  const site = await startDashboard(machine);
  const a = await clientOf(machine, "a");
  await Promise.all(
    Array.from({ length: count }, (_, i) =>
      a.call("claim", { resource: `lock:n${i}`, reason: "r" }),
    ),
  );
  return { machine, site, a };
}

test("scrolled down, it warns of a frozen or stopped server with the data's age, and recovers", async () => {
  const { machine, site } = await homeWithClaims(50);
  const page = await open(site, "#/claims", PHONE);
  await textOf(page, "#claims h2").toBe("Held 50");
  await page.locator("#claims tr").last().scrollIntoViewIfNeeded();
  const expectWarning = async (why: string) => {
    await textOf(page, ".warning").toMatch(
      new RegExp(`^Out of date: .*${why}.* This is .*\\d+[sm] old$`),
    );
    expect(await page.evaluate("scrollY")).toBeGreaterThan(1_000);
    expect((await page.locator(".warning").boundingBox())?.y).toBeGreaterThan(0);
    await textOf(page, "#claims").toContain("lock:n49");
  };

  const pid = await machine.pid();
  process.kill(pid, "SIGSTOP");
  await expectWarning("the local server does not answer").finally(() =>
    process.kill(pid, "SIGCONT"),
  );
  await textOf(page, ".warning").toBe("");

  await machine.crash();
  await expectWarning("the local server has stopped");
  await page.getByRole("searchbox").fill("after");
  await textOf(page, "#claims").toBe(
    "Matching of 50 held This cannot be read while the server is away.",
  );
  await succeed(machine.as("a")("claim", "lock:after", "--reason", "r"));
  await textOf(page, "#claims .ref").toBe("lock:after");
  await textOf(page, ".warning").toBe("");

  await site.stop();
  await textOf(page, ".warning").toContain("bus dashboard does not answer");
});

test("with 10,000 claims it draws a screenful, finds any one, and stays live", async () => {
  const { site, a } = await homeWithClaims(10_000);
  const page = await open(site, "#/claims");
  await textOf(page, "#claims h2").toBe("Held 10,000");
  expect(await page.locator("*").count()).toBeLessThan(1_500);
  const fetched = await page.evaluate(() =>
    performance.getEntriesByType("resource").map((entry) => entry.decodedBodySize),
  );
  expect(Math.max(...fetched)).toBeLessThan(200_000);
  await a.as("b").call("claim", { resource: "lock:n17", reason: "r", wait: true });
  await textOf(page, "#claims tbody tr:first-child").toMatch(/^lock:n17 .* b$/);
  await page.getByRole("searchbox").fill("n4321");
  await textOf(page, "#claims .ref").toBe("lock:n4321");
});

test("without the key it shows nothing, and takes a pasted link", async () => {
  const { site } = await homeWithClaims(1);
  const page = await open({ ...site, link: site.url });
  const paste = async (text: string) => {
    await page.getByLabel("Key").fill(text);
    await page.keyboard.press("Enter");
  };
  await textOf(page, "h1").toBe("This dashboard needs a key");
  await paste("wrong");
  await textOf(page, "h1").toBe("That key does not open this dashboard");
  await paste(` ${site.link} `);
  await textOf(page, "#claims").toContain("lock:n0");
  expect(page.url()).not.toContain(site.key);
});

type Route = (world: World) => Promise<[Machine, NodeJS.ProcessEnv, ...string[]]>;

const ROUTES: Record<string, Route> = {
  async "over TLS"(world) {
    const { cert, key } = makeCertificates(world.dir, "dashboard");
    return [world.machine(), {}, "--tls-cert", cert, "--tls-key", key];
  },
  async "through BUS_URL"(world) {
    const machine = world.machine();
    const api = await httpOf(machine);
    const BUS_API_KEY = (await api.key({ thread: "boss", wide: true })) ?? "";
    return [machine, { BUS_HOME: world.machine().home, BUS_URL: api.url, BUS_API_KEY }];
  },
  async "on a home that bb serves"(world) {
    const machine = new BbMachine(world);
    await machine.load();
    return [machine, {}];
  },
};

describe.each(Object.entries(ROUTES))("%s", (name, route) => {
  test("it finds what needs a person, reads it, acts, and follows the change", async () => {
    const [machine, env, ...flags] = await route(worldForTest());
    const a = await clientOf(machine, "a");
    await a.call("claim", { resource: "pr:7", reason: "merge" });
    await a.call("task.project.add", { project: "AG" });
    await a.call("task.add", { project: "AG", title: "backfill" });
    await a.call("task.take", { key: "AG-1" });
    await a.call("task.fail", { key: "AG-1", reason: "no disk", final: true });
    const site = await startDashboard(machine, env, ...flags, "--as", "boss");
    expect(site.url.startsWith("https:")).toBe(name === "over TLS");

    const page = await open(site, "", { ...DESKTOP, ignoreHTTPSErrors: true });
    await textOf(page, "#attention").toMatch(/AG-1 has failed.*no disk/);
    await textOf(page, "#claims").toContain("pr:7 merge a");
    await textOf(page, "#timeline").toContain("task:AG-1");
    await textOf(page, "#boards").toContain("AG 1 failed");
    await act(page.locator("#attention"), "Retry");
    await textOf(page, "#attention").toContain("Nothing needs a person");
    expect((await a.call("task.show", { key: "AG-1" })).state).toBe("ready");
    await page.locator("#claims").getByRole("link", { name: "a", exact: true }).click();
    await textOf(page, "#about").toContain("State");
    await textOf(page, "#claims").toContain("pr:7");
    await textOf(page, "#messages").not.toContain("Loading");
    await textOf(page, ".failure").toBe("");
  });
});
