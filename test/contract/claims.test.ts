import { beforeAll, describe, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { type Agent, expectRefusal, lines, newAgent, TS, unique } from "./support.ts";

const world = worldForFile();
const MINUTE = 60_000;
let machines: Machine[];

beforeAll(async () => {
  const relay = await world.relay();
  machines = await Promise.all(["one", "two"].map((name) => world.machine(name).connect(relay)));
});

describe.each(["local", "shared"])("%s claims", (scope) => {
  const shared = scope === "shared";
  const flag = [shared ? "--shared" : "--local"];
  const mark = shared ? " (shared)" : "";

  /** In the shared scope, A and C are on one server and B on another. */
  async function cast() {
    const [a, b, c] = await Promise.all(
      [0, shared ? 1 : 0, 0].map((at) => newAgent(machines[at], { joined: shared })),
    );
    return { a, b, c, r: unique("lock:r") };
  }
  const claim = (who: Agent, r: string, ...more: string[]) =>
    who.run("claim", r, "--reason", `for-${who.thread}`, ...flag, ...more);
  const heartbeat = (who: Agent, r: string, ...more: string[]) =>
    who.run("heartbeat", r, ...flag, ...more);
  const release = (who: Agent, r: string, ...more: string[]) =>
    who.run("release", r, ...flag, ...more);
  const lease = async (r: string) => (await machines[0].bus("lease", r, ...flag)).json;
  const ttlOf = (view: { expires: string; claimed: string }) =>
    Date.parse(view.expires) - Date.parse(view.claimed);

  test("a force with a token never ends the claim of whoever came next", async () => {
    const { a, b, c, r } = await cast();
    await claim(a, r);
    await claim(b, r, "--wait");
    const force = (token: number) =>
      release(c, r, "--force", "--reason", "stuck", "--token", `${token}`);
    const { token } = (await lease(r)).claim;
    await succeed(force(token));
    expect(await force(token)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`${b.address} holds it now. Nothing was forced`),
    });
    expect((await lease(r)).claim.holder_thread).toBe(b.thread);
  });

  test("the first claimant wins, and the next is told who holds it", async () => {
    const { a, b, r } = await cast();
    expect(await claim(a, r)).toMatchObject({
      code: 0,
      stderr: "",
      stdout: expect.stringMatching(lines(`held ${r}${mark} until ts`)),
    });
    const busy = await claim(b, r);
    expect(busy.stdout).toMatch(lines(`busy ${a.address} for-${a.thread} expires ts`));
    expect(busy.stderr).toMatch(/^bus: .*--wait/);
    expect(busy.code).toBe(75);
    expectRefusal(await heartbeat(b, r), `${a.address} does`);
    expectRefusal(await release(b, r), "you do not hold");
    expect((await release(a, r)).stdout).toBe(`released ${r}${mark}\n`);
    expectRefusal(await release(a, r), "nobody does");
    expect((await claim(b, r)).code).toBe(0);
  });

  test("lease, claim and heartbeat answer in their JSON shapes", async () => {
    const { a, b, r } = await cast();
    const ts = expect.stringMatching(TS);
    expect(await lease(r)).toEqual({
      schema: "bb-bus.lease.v1",
      relay: shared ? expect.any(String) : null,
      relay_now: shared ? ts : null,
      fetched_at: ts,
      server: "one",
      resource: r,
      key: r,
      held: false,
      claim: null,
    });
    const held = (await claim(a, r, "--json")).json;
    const view = {
      resource: r,
      spelled: r,
      holder_thread: a.thread,
      holder_server: "one",
      reason: `for-${a.thread}`,
    };
    expect(held).toMatchObject({ schema: "bb-bus.claim.v1", result: "held" });
    expect(held.claim).toEqual({
      ...view,
      claimed: ts,
      expires: ts,
      pickup: false,
      token: expect.any(Number),
      waiters: [],
    });
    expect(ttlOf(held.claim)).toBe(30 * MINUTE);
    expect((await lease(r)).claim).toEqual(held.claim);
    expect((await heartbeat(a, r, "--json")).json).toMatchObject({
      schema: "bb-bus.heartbeat.v1",
      result: "held",
      error: null,
    });

    const waiters = [
      {
        thread: b.thread,
        server: shared ? "two" : "one",
        reason: `for-${b.thread}`,
        joined: ts,
        expires: ts,
      },
    ];
    expect((await claim(b, r, "--wait", "--json")).json).toMatchObject({
      result: "waiting",
      position: 1,
      claim: { waiters },
    });
    const contended = await heartbeat(a, r, "--json");
    expect(contended.code).toBe(75);
    expect(contended.json).toMatchObject({
      result: "contended",
      claim: { waiters },
      error: expect.stringContaining("not renewed"),
    });
    expect((await heartbeat(b, r, "--json")).json).toEqual({
      error: { code: "not_held", message: expect.any(String) },
    });
  });

  test("claiming again renews with the new ttl and reason, and keeps the token", async () => {
    const { a, r } = await cast();
    const first = (await claim(a, r, "--json")).json.claim;
    const again = (await a.run("claim", r, "--reason=other", "--ttl=1h30m", "--json", ...flag)).json
      .claim;
    expect(again).toMatchObject({ token: first.token, claimed: first.claimed, reason: "other" });
    expect(ttlOf(again)).toBeGreaterThanOrEqual(90 * MINUTE);
    const beat = (await heartbeat(a, r, "--json")).json.claim;
    expect(beat.token).toBe(first.token);
    expect(ttlOf(beat)).toBeLessThan(91 * MINUTE);
  });

  test("Fenced: an expired holder is told and refused, and its successor's token is greater", async () => {
    const { a, b, r } = await cast();
    const old = (await claim(a, r, "--ttl", "1s", "--json")).json.claim;
    await expect.poll(async () => (await lease(r)).held).toBe(false);
    expectRefusal(await heartbeat(a, r), "your claim expired");
    expect((await a.run("claims", "--stale", "--mine", "--json")).json).toMatchObject([
      { key: r, state: "expired", stale: true },
    ]);
    expect((await claim(b, r)).stdout).toMatch(
      lines(
        `held ${r}${mark} until ts`,
        `  taken from ${a.address}, whose claim had expired — it was told.`,
      ),
    );
    expect((await lease(r)).claim.token).toBeGreaterThan(old.token);
    expect((await heartbeat(a, r)).code).toBe(1);
    expect((await release(a, r)).code).toBe(1);
    const told = { reason: expect.stringMatching(/^EXPIRED/), token: String(old.token) };
    expect(await a.mail()).toMatchObject([{ kind: "release", fields: told }]);
  });

  test("forcing needs a reason, and the holder is told it", async () => {
    const { a, b, r } = await cast();
    await claim(a, r);
    expectRefusal(await release(b, r, "--force"), "--force needs a --reason");
    expect((await release(b, r, "--force", "--reason", "it hung")).stdout).toBe(
      `released ${r}${mark} (forced; ${a.address} was told)\n`,
    );
    await expect
      .poll(a.notices)
      .toEqual([expect.stringContaining(`${b.address} released your claim (it hung)`)]);
    expect((await lease(r)).held).toBe(false);
  });

  test("busy attempts wake the holder once a claimant and holding, and so does joining the list", async () => {
    const { a, b, r } = await cast();
    await claim(a, r);
    for (const wait of [[], [], [], ["--wait"], ["--wait"], []]) {
      expect((await claim(b, r, ...wait)).code).toBe(75);
    }
    await release(b, r);
    await release(a, r);
    await claim(a, r);
    await claim(b, r);
    const [tried, waiting] = [`${b.address} tried`, `${b.address} is waiting`].map((text) =>
      expect.stringContaining(text),
    );
    await expect.poll(a.notices).toEqual([tried, waiting, tried]);
  });

  test("In turn: waiters keep their place, are granted at once, and confirm by claiming", async () => {
    const { a, b, c, r } = await cast();
    await claim(a, r);
    const waiting = await claim(b, r, "--wait", "--ttl", "1h");
    expect(waiting).toMatchObject({
      code: 75,
      stdout: expect.stringMatching(lines(`waiting 1 for ${a.address} for-${a.thread} expires ts`)),
    });
    expect((await claim(c, r, "--wait")).stdout).toMatch(/^waiting 2 /);
    const { waiters } = (await lease(r)).claim;
    expect((await claim(b, r, "--wait", "--max-wait", "4h")).stdout).toMatch(/^waiting 1 /);
    expect((await lease(r)).claim.waiters).toEqual(waiters);

    for (const refused of [await heartbeat(a, r), await claim(a, r)]) {
      expect(refused).toMatchObject({ code: 75, stdout: `contended ${r}\n` });
      expect(refused.stderr).toContain(`not renewed: ${b.address}, ${c.address}`);
    }
    expect((await release(a, r)).stdout).toBe(
      `released ${r}${mark}\n  granted to ${b.address}, first on its wait list — it was told.\n`,
    );
    const granted = (await lease(r)).claim;
    expect(granted).toMatchObject({ holder_thread: b.thread, pickup: true });
    expect(ttlOf(granted)).toBe(10 * MINUTE);
    await expect.poll(b.mail).toMatchObject([
      {
        kind: "claim",
        fields: { reason: expect.stringMatching(/^GRANTED to you from the wait list/) },
      },
    ]);

    const confirmed = (await claim(b, r, "--ttl", "1h", "--json")).json.claim;
    expect(confirmed).toMatchObject({ pickup: false, token: granted.token });
    expect(ttlOf(confirmed)).toBeGreaterThanOrEqual(60 * MINUTE);
    expect((await claim(b, r)).stdout).toBe(`contended ${r}\n`);
    expect((await release(c, r)).stdout).toBe(
      `left the ${shared ? "shared " : ""}wait list for ${r}\n`,
    );
    expect((await heartbeat(b, r)).code).toBe(0);
  });

  test("a grant between two threads of one server wakes the waiter, however long its reason", async () => {
    const { a, c, r } = await cast();
    await claim(a, r);
    await c.run("claim", r, "--reason", "x".repeat(1000), "--wait", ...flag);
    await release(a, r);
    await expect.poll(c.notices).toEqual([expect.stringMatching(/^GRANTED.*x{1000}/)]);
  });

  test("the suggested commands keep the ttl that was asked for", async () => {
    const { a, b, r } = await cast();
    await claim(a, r);
    expect((await claim(b, r, "--ttl", "2h")).stderr).toContain("--ttl 2h --wait");
    await claim(b, r, "--ttl", "2h", "--wait");
    await release(a, r);
    await expect.poll(b.notices).toHaveLength(1);
    expect(ttlOf((await heartbeat(b, r, "--json")).json.claim)).toBeLessThan(15 * MINUTE);
    const [, command] = (await b.notices())[0].split(/Confirm with: (?:bb )?bus /);
    const confirmed = (await b.run(...command.split(" "), "--json")).json.claim;
    expect(ttlOf(confirmed)).toBeGreaterThanOrEqual(120 * MINUTE);
  });

  test("a release that misses by its spelling names the claim that was meant", async () => {
    const { a, c } = await cast();
    const task = unique("task:MX-");
    await claim(a, task);
    expectRefusal(await release(a, task.toLowerCase()), `your claim is on ${task}`);
    expectRefusal(await release(c, task.toLowerCase()), `${a.address}'s claim is on ${task}`);
  });

  test("a bare pr: can be renewed and released after defaultRepo is set", async () => {
    const { a } = await cast();
    const pr = unique("pr:9");
    await claim(a, pr);
    await succeed(a.run("config", "set", "defaultRepo", "acme/api"));
    const answers = [await heartbeat(a, pr), await release(a, pr)];
    await succeed(a.run("config", "set", "defaultRepo", ""));
    expect(answers).toMatchObject([{ code: 0 }, { code: 0 }]);
    expect((await lease(pr)).held).toBe(false);
  });

  test("a missed pickup passes to the next, with no call from anyone", async () => {
    const { a, b, c, r } = await cast();
    await claim(a, r);
    await claim(b, r, "--wait", "--ttl", "1s");
    await claim(c, r, "--wait");
    await release(a, r);
    await expect.poll(c.notices).toEqual([expect.stringMatching(/^GRANTED/)]);
    await expect
      .poll(b.notices)
      .toEqual([expect.stringMatching(/^GRANTED/), expect.stringMatching(/^EXPIRED/)]);
  });

  test("a waiter whose max-wait ends is told, and is passed over", async () => {
    const { a, b, c, r } = await cast();
    await claim(a, r);
    await claim(b, r, "--wait", "--max-wait", "1s");
    await claim(c, r, "--wait");
    await expect.poll(b.notices).toEqual([expect.stringContaining("--max-wait ran out")]);
    expect((await release(a, r)).stdout).toContain(`granted to ${c.address}`);
  });

  test("a wait that would deadlock is refused, naming the cycle", async () => {
    const { a, b, r } = await cast();
    await claim(a, `${r}a`);
    await claim(b, `${r}b`);
    await claim(a, `${r}b`, "--wait");
    const cycle = `${b.address} waits for ${r}a behind ${a.address}, and ${a.address} waits for ${r}b behind ${b.address}`;
    expectRefusal(await claim(b, `${r}a`, "--wait"), cycle);
    expect((await lease(`${r}a`)).claim.waiters).toEqual([]);
  });

  test("two spellings of a pull request are one resource, and a bare number is every repo's", async () => {
    const { a, b, c } = await cast();
    const n = unique("7");
    await succeed(claim(a, `pr:Acme/API#00${n}`));
    for (const same of [`pr:acme/api#${n}`, `pr:https://github.com/acme/api/pull/${n}/files`]) {
      expect((await claim(b, same)).code, same).toBe(75);
    }
    expect((await claim(b, `pr:${n}`, "--wait")).stdout).toMatch(/^waiting 1 /);
    // Nobody holds this one, but B waits for something that overlaps it.
    expect((await claim(c, `pr:other/repo#${n}`)).stdout).toMatch(`busy ${b.address} `);
    expect((await heartbeat(a, `pr:acme/api#${n}`)).code).toBe(75);
  });

  test.each(["archive", "delete"])("to %s a thread ends its claims and waits", async (verb) => {
    const { a, b, r } = await cast();
    await claim(a, r);
    await claim(b, r, "--wait");
    await claim(b, `${r}b`);
    await claim(a, `${r}c`);
    await machines[0].endThread(a.thread, verb);
    await expect.poll(async () => (await lease(r)).claim.holder_thread).toBe(b.thread);
    expect((await lease(`${r}c`)).held).toBe(false);
    if (!shared) {
      const rows = (await machines[0].bus("claims", "--json")).json;
      expect(rows).toContainEqual(
        expect.objectContaining({
          key: `${r}c`,
          state: "released",
          released_by: `thread-${verb}d`,
          stale: false,
        }),
      );
    }
    expect((await machines[0].bus("peers")).stdout).not.toContain(`${a.thread}@`);
  });

  test("claims lists a claim with its waiters", async () => {
    const { a, c } = await cast();
    const n = unique("9");
    await claim(a, `pr:Acme/Web#${n}`);
    await claim(c, `pr:acme/web#${n}`, "--wait");
    expect((await a.run("claims", "--mine")).stdout).toMatch(
      lines(
        `pr:Acme/Web#${n} = pr:acme/web#${n}  ${a.address}  held until ts  (for-${a.thread})${shared ? "  [shared]" : ""}`,
        `    waiting 1. ${c.address} since ts  gives up ts  (for-${c.thread})`,
      ),
    );
    const ts = expect.stringMatching(TS);
    const reason = `for-${c.thread}`;
    const waiter = shared
      ? { thread: c.thread, server: "one", reason, joined: ts, expires: ts }
      : {
          waiter: c.thread,
          reason,
          ttl_ms: 30 * MINUTE,
          spelled: `pr:acme/web#${n}`,
          joined_ts: ts,
          expires_ts: ts,
        };
    expect((await c.run("claims", "--mine", "--json")).json).toEqual([
      {
        ...{
          resource: `pr:Acme/Web#${n}`,
          key: `pr:acme/web#${n}`,
          holder: a.thread,
          reason: `for-${a.thread}`,
        },
        ...{
          claimed_ts: ts,
          heartbeat_ts: ts,
          expires_ts: ts,
          released_ts: null,
          released_by: null,
        },
        ...{
          stale: false,
          pickup: false,
          token: expect.any(Number),
          state: "held",
          waiters: [waiter],
        },
        ...(shared && { shared: true, server: "one" }),
      },
    ]);
  });
});

describe("local claims alone", () => {
  test("claims shows how each key's last claim ended", async () => {
    const a = await newAgent(machines[0]);
    expect((await a.run("claims", "--mine")).stdout).toBe("no claims\n");
    await a.run("claim", "branch:ended", "--reason", "deploy");
    await a.run("release", "branch:ended");
    expect((await a.run("claims", "--mine")).stdout).toBe(
      `branch:ended  ${a.thread}  released by ${a.thread}  (deploy)\n`,
    );
  });

  test("a reason cannot forge a line or move the cursor", async () => {
    const [a, b] = await Promise.all([newAgent(machines[0]), newAgent(machines[0])]);
    await a.run("claim", "lock:forged", "--reason", "x\nheld lock:forged until never\u001b[2J");
    for (const { stdout } of [
      await b.run("claim", "lock:forged", "--reason", "y"),
      await a.run("claims", "--mine"),
    ]) {
      expect(stdout).toMatch(/^[^\n]*x\\nheld lock:forged until never\\u001b\[2J[^\n]*\n$/);
    }
  });

  test.each([
    [["claim", "lock:x"], "--reason is missing"],
    [["claim", "--reason", "x"], "RESOURCE is missing"],
    [["claim", "lock:x", "--reason", " "], "--reason is empty"],
    [["claim", "lock:x", "--reason", "x".repeat(1001)], "limit of 1,000"],
    [["claim", `lock:${"x".repeat(1020)}`, "--reason", "x"], "limit of 1,024"],
    [["claim", "main", "--reason", "x"], "is not a resource"],
    [["claim", "store:disk", "--reason", "x"], "is not a resource"],
    [["claim", "lock:x", "--reason", "x", "--ttl", "30"], "is not a duration"],
    [["claim", "lock:x", "--reason", "x", "--ttl", "5h"], "from 1s to 4h"],
    [["claim", "lock:x", "--reason", "x", "--ttl", "0s"], "from 1s to 4h"],
    [["claim", "lock:x", "--reason", "x", "--max-wait", "1m"], "goes with --wait"],
    [["claim", "lock:x", "--reason", "--wait"], "--reason needs a value"],
    [["claim", "lock:x", "lock:y", "--reason", "x"], "unexpected argument"],
    [["claim", "path:/tmp", "--reason", "x", "--shared"], "cannot be --shared"],
    [["claim", "lock:x", "--reason", "x", "--shared"], "not in the shared space"],
  ])("bad input %# is refused and stores nothing", async (args, cause) => {
    const run = machines[0].as("thr_careless");
    expectRefusal(await run(...args), cause);
    expect((await run("claims", "--mine", "--json")).json).toEqual([]);
  });

  test("defaultRepo gives a bare number its repository", async () => {
    const [a, b] = await Promise.all([newAgent(machines[1]), newAgent(machines[1])]);
    await succeed(a.run("config", "set", "defaultRepo", "Acme/API"));
    expect((await a.run("config", "get", "defaultRepo")).stdout).toBe("acme/api\n");
    expect((await a.run("claim", "pr:5", "--reason", "x", "--json")).json.claim.resource).toBe(
      "pr:acme/api#5",
    );
    expect((await b.run("claim", "pr:other/repo#5", "--reason", "x")).code).toBe(0);
    expectRefusal(await a.run("config", "set", "defaultRepo", "api"), "write owner/repo");
    expectRefusal(await a.run("config", "set", "colour", "red"), "is not a setting");
    await succeed(a.run("config", "set", "defaultRepo"));
    expect((await a.run("config", "get", "defaultRepo")).stdout).toBe("");
  });
});
