import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, test, vi } from "vitest";
import { clientOf } from "./api/support.ts";
import { type Agent, expectRefusal, newAgent } from "./contract/support.ts";
import { worldForTest } from "./support/lifetime.ts";
import { type LinkFault, startProxy } from "./support/proxy.ts";
import { succeed } from "./support/world.ts";

const claim = (who: Agent, r: string, ...more: string[]) =>
  who.run("claim", r, "--reason", "x", "--shared", ...more);
const ask = (from: Agent, to: Agent, text = "why?") =>
  from.run("question", "--to", to.address, "--ref", "pr:1", "--ask", text);

/** A is on a server behind a proxy that can fail, and B on a server with a sound link. */
async function stage(onTestFinished) {
  const world = worldForTest(onTestFinished);
  const relay = await world.relay();
  const proxy = await startProxy(relay.port);
  world.onClose(proxy.close);
  const [one, two] = await Promise.all([
    world.machine("one").connect(relay, proxy.url),
    world.machine("two").connect(relay),
  ]);
  const [a, b] = await Promise.all([
    newAgent(one, { joined: true }),
    newAgent(two, { joined: true }),
  ]);
  const holder = async (r: string) =>
    (await two.bus("lease", r, "--shared")).json.claim?.holder_thread ?? null;
  const link = async (fault: LinkFault) => {
    proxy.set(fault);
    const wanted = { none: "connected", cut: "down" }[fault as string];
    while (wanted && (await one.relayState()) !== wanted) {
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
  };
  return { world, relay, one, two, a, b, holder, link };
}

// Each has four processes of its own. All at once would starve the tests of other files.
vi.setConfig({ maxConcurrency: 3 });

describe.concurrent("outages", () => {
  test("Local carries on, and Fresh or blind, while the relay is down", async ({
    expect,
    onTestFinished,
  }) => {
    const { relay, one, a, b } = await stage(onTestFinished);
    await succeed(claim(a, "lock:kept"));
    await succeed(claim(b, "lock:theirs"));
    await a.run("peers");
    await relay.stop("SIGKILL");
    for (const failed of [
      claim(a, "lock:kept"),
      claim(a, "lock:new"),
      a.run("heartbeat", "lock:kept", "--shared"),
      a.run("join", "--description", "x"),
    ]) {
      expectRefusal(await failed, "is unreachable", 69);
    }
    expectRefusal(await a.run("lease", "lock:kept", "--shared", "--json"), "lease is blind", 2);
    expectRefusal(
      await a.run("done", "--to", a.thread, "--to", b.address, "--ref", "pr:1", "--evidence", "x"),
      "was not sent",
      69,
    );
    expect(await a.mail()).toEqual([]);
    await succeed(a.run("claim", "lock:new", "--reason", "x"));

    await one.stop();
    expect(await a.run("peers")).toMatchObject({
      code: 69,
      stdout: expect.stringContaining(b.address),
    });
    expect(await a.run("claims")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(b.address),
      stderr: expect.stringMatching(/shared rows are \w+ old/),
    });
    expect((await a.run("claim", "lock:theirs", "--reason", "x")).code).toBe(75);

    await relay.start();
    await expect.poll(async () => (await a.run("heartbeat", "lock:kept", "--shared")).code).toBe(0);
    expect(await a.notices()).toEqual([]);
  });

  test("Told: a holder that is cut off hears of its expiry from its own server", async ({
    expect,
    onTestFinished,
  }) => {
    const { a, b, holder, link } = await stage(onTestFinished);
    await succeed(claim(a, "lock:x", "--ttl", "3s"));
    await link("silent");
    await claim(b, "lock:x", "--wait");
    await expect.poll(() => holder("lock:x")).toBe(b.thread);
    expect(await a.notices()).toEqual([expect.stringMatching(/^EXPIRED/)]);
    expectRefusal(await a.run("heartbeat", "lock:x", "--shared"), "unreachable", 69);
    await link("none");
    expect(await a.notices()).toHaveLength(1);
  });

  test("Refused means nothing held, and a repeated send arrives once, when replies are lost", async ({
    expect,
    onTestFinished,
  }) => {
    const { one, a, b, holder, link } = await stage(onTestFinished);
    const c = await newAgent(one);
    await succeed(claim(b, "lock:queued"));
    await link("deaf");
    const lost = Promise.all([claim(a, "lock:x"), claim(a, "lock:queued", "--wait"), ask(a, b)]);
    await expect.poll(() => holder("lock:x")).toBe(a.thread);
    // The relay has given it to A, so nobody here may take it locally.
    expect((await c.run("claim", "lock:x", "--reason", "x")).code).toBe(75);
    const answers = await lost;
    expect(answers.map(({ code }) => code)).toEqual([69, 69, 69]);
    expect(answers[2].stderr).toContain("may have gone out");
    expect((await a.run("claims", "--mine", "--json")).json).toEqual([]);

    await link("none");
    await expect.poll(() => holder("lock:x")).toBe(null);
    expect((await b.run("lease", "lock:queued", "--shared")).json.claim.waiters).toEqual([]);
    await succeed(c.run("claim", "lock:x", "--reason", "x"));
    expect((await ask(a, b)).stdout).toMatch(/^relayed x1 /);
    expect((await ask(a, b)).stdout).toMatch(/^relayed x2 /);
    await expect
      .poll(async () => (await b.mail()).filter(({ shared }) => shared))
      .toMatchObject([{ seq: "x1" }, { seq: "x2" }]);
  });

  test("what happened while a server was away is settled when it is back", async ({
    expect,
    onTestFinished,
  }) => {
    const { one, two, a, b, holder, link } = await stage(onTestFinished);
    const c = await newAgent(one, { joined: true });
    await Promise.all([
      claim(a, "lock:released"),
      claim(c, "lock:archived"),
      claim(b, "lock:awaited"),
      claim(a, "lock:forced"),
    ]);
    await claim(a, "lock:awaited", "--wait");
    await link("cut");
    expectRefusal(
      await a.run("release", "lock:released", "--shared"),
      "completes when the relay is back",
      69,
    );
    await one.endThread(c.thread, "archive");
    await b.run("release", "lock:awaited", "--shared");
    await b.run("release", "lock:forced", "--shared", "--force", "--reason", "stuck");
    expect(await ask(b, a)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("one is offline"),
    });
    await succeed(ask(b, c));
    expect((await two.bus("peers")).stdout).toMatch(new RegExp(`${a.address} .*\\[offline\\]`));
    await one.crash();

    await link("none");
    await expect.poll(() => holder("lock:archived")).toBe(null);
    expect([await holder("lock:released"), await holder("lock:awaited")]).toEqual([null, a.thread]);
    expect(await a.notices()).toEqual([
      expect.stringMatching(/^FORCED.*stuck/),
      expect.stringMatching(/^GRANTED/),
    ]);
    expect((await a.run("recv")).stdout).toContain(`question from ${b.address}`);
    await expect
      .poll(b.notices)
      .toContainEqual(expect.stringMatching(`^UNDELIVERED.* to ${c.address}`));
    expect((await two.bus("peers")).stdout).not.toContain(c.address);
  });

  test("after the store is wiped, nothing is granted until all are back, and nothing is lost", async ({
    expect,
    onTestFinished,
  }) => {
    const { relay, a, b, link } = await stage(onTestFinished);
    const { token } = (await claim(a, "lock:x", "--json")).json.claim;
    await succeed(ask(a, b, "first"));
    await link("cut");
    await succeed(ask(b, a, "in the old store"));
    await relay.stop();
    rmSync(join(relay.data, "nats"), { recursive: true });
    await relay.start();
    await expect
      .poll(async () => (await claim(b, "lock:x")).stderr)
      .toMatch(/store was replaced, and threads on one /);

    await link("none");
    expect(await a.notices()).toEqual([expect.stringMatching(/^LOST/)]);
    await expect
      .poll(async () => (await claim(b, "lock:x", "--json")).json.claim?.token ?? 0)
      .toBeGreaterThan(token);
    expect((await ask(b, a, "in the new store")).stdout).toMatch(/^relayed x3 /);
    await expect
      .poll(async () => (await a.mail()).filter(({ shared }) => shared))
      .toMatchObject([{ seq: "x2" }, { seq: "x3" }]);
  });

  test("held is 75, an outage 69 and a bad token 1, and a failed connect changes nothing", async ({
    expect,
    onTestFinished,
  }) => {
    const { world, relay, one, a, b, holder } = await stage(onTestFinished);
    await succeed(claim(a, "lock:x"));
    expect((await claim(b, "lock:x")).code).toBe(75);
    const foreign = world.file(
      "foreign.tok",
      (await world.run(["relay", "token", "one", "--data", "elsewhere"])).stdout,
    );
    expectRefusal(
      await a.run("connect", relay.url, "--token-file", foreign),
      "not one that this relay issued",
    );
    expectRefusal(
      await a.run("connect", relay.url, "--token-file", world.file("junk.tok", "junk")),
      "does not hold a token",
    );
    expectRefusal(
      await world.machine().bus("connect", relay.url, "--token-file", await relay.tokenFile("two")),
      "another home has the name two",
    );
    await expect.poll(async () => (await a.run("heartbeat", "lock:x", "--shared")).code).toBe(0);

    await succeed(relay.admin("revoke", "one"));
    await expect.poll(() => one.relayState()).toBe("refused");
    expectRefusal(await claim(a, "lock:y"), "was revoked");
    expectRefusal(await a.run("lease", "lock:x", "--shared"), "lease is blind", 2);
    expect(await holder("lock:x")).toBe(a.thread);

    await one.connect(relay);
    await succeed(a.run("disconnect"));
    expect(await holder("lock:x")).toBe(null);
    expect(await a.notices()).toContainEqual(
      expect.stringContaining("disconnected from the relay"),
    );
    expect(await one.relayState()).toBe("off");
  });

  test("One holder: of 32 threads that claim at once, one wins, in each of 100 rounds", async ({
    expect,
    onTestFinished,
  }) => {
    const { one, two } = await stage(onTestFinished);
    const clients = await Promise.all([one, two].map((machine) => clientOf(machine)));
    const threads = Array.from({ length: 32 }, (_, i) => i);
    const call = (i: number, op, input: object) => clients[i % 2].as(`thr_r${i}`).call(op, input);
    await Promise.all(threads.map((i) => call(i, "join", { description: "races" })));
    for (let round = 0; round < 100; round++) {
      const answers = await Promise.all(
        threads.map((i) => call(i, "claim", { resource: "pr:1", reason: "x", shared: true })),
      );
      const winner = answers.findIndex(({ result }) => result === "held");
      expect(answers.map(({ result, claim }) => [result, claim.holder_thread])).toEqual(
        threads.map((i) => [i === winner ? "held" : "busy", `thr_r${winner}`]),
      );
      await call(winner, "release", { resource: "pr:1", shared: true });
    }
  });
});
