import { beforeAll, describe, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, type RelayProcess, succeed } from "../support/world.ts";
import { type Agent, expectRefusal, lines, newAgent, unique } from "./support.ts";

const world = worldForFile();
let relay: RelayProcess;
let [one, two]: Machine[] = [];

beforeAll(async () => {
  relay = await world.relay();
  [one, two] = await Promise.all(["one", "two"].map((name) => world.machine(name).connect(relay)));
});

const claim = (who: Agent, r: string, ...more: string[]) =>
  who.run("claim", r, "--reason", `for-${who.thread}`, ...more);
const newPr = () => unique("pr:acme/api#");
const SHARED = "  shared: it keeps out the threads of every server.";

describe("a pull request, by threads that have not joined", () => {
  test("One holder: it is shared with no flag, and first lines keep their form", async () => {
    const [a, z, pr] = [await newAgent(one), await newAgent(two), newPr()];
    expect((await claim(a, pr)).stdout).toMatch(lines(`held ${pr} until ts`, SHARED));
    expect(await claim(z, pr, "--wait")).toMatchObject({
      code: 75,
      stdout: expect.stringMatching(lines(`waiting 1 for ${a.thread}@one undisclosed expires ts`)),
    });
    expect((await z.run("check", pr)).code).toBe(75);
    expect((await a.run("check", pr)).stdout).toMatch(lines(`held ${pr} until ts`));
    expect((await a.run("check", pr, "--shared")).stdout).toContain(`held ${pr} (shared) until`);
    expect((await one.bus("peers", "--json")).json).toEqual([]);
    await expect.poll(a.notices).toEqual([expect.stringContaining(`${z.thread}@two is waiting`)]);

    expect((await a.run("release", pr)).stdout).toMatch(`released ${pr}\n  granted to ${z.thread}`);
    await expect
      .poll(z.notices)
      .toEqual([expect.stringMatching(`^GRANTED.* --reason for-${z.thread} `)]);
    expect((await claim(z, pr)).stdout).not.toContain("renewed");
    expect((await z.run("heartbeat", pr)).stdout).toMatch(lines(`held ${pr} until ts`));
  });

  test("its reason and spelling stay on its own server", async () => {
    const [a, b, z] = [await newAgent(one), await newAgent(one), await newAgent(two)];
    const number = unique("");
    const [url, pr] = [`pr:github.com/acme/api/pull/${number}?private`, `pr:acme/api#${number}`];
    await succeed(claim(a, url));
    await succeed(a.run("heartbeat", url));
    expect((await claim(b, pr, "--wait")).stdout).toContain(`for-${a.thread}`);
    expect((await a.run("claims", "--mine")).stdout).toMatch(/private.*for-.*\n.*for-/);
    const { claim: seen } = (await z.run("lease", pr)).json;
    expect(seen).toMatchObject({ spelled: pr, reason: "undisclosed", waiters: [{}] });
    expect(JSON.stringify(seen)).not.toMatch(/for-|private/);
    await succeed(z.run("release", pr, "--force", "--reason", "private"));
    await expect.poll(async () => (await a.notices()).at(-1)).toMatch(/^FORCED.*\(undisclosed\)/);
  });

  test("the end of its thread frees it", async () => {
    const [a, z, pr] = [await newAgent(one), await newAgent(two), newPr()];
    await succeed(claim(a, pr));
    await one.endThread(a.thread, "archive");
    await expect.poll(async () => (await claim(z, pr)).code).toBe(0);
  });

  test("a wait for a local one is confirmed with --local", async () => {
    const [a, b, pr] = [await newAgent(one), await newAgent(one), newPr()];
    expect((await claim(a, pr, "--local")).stdout).toMatch(lines(`held ${pr} until ts`));
    expect((await claim(b, pr, "--wait")).stderr).toMatch(/LOCALLY.* --local --reason/);
    await claim(b, pr, "--local", "--wait");
    await succeed(a.run("release", pr));
    expect(await b.notices()).toEqual([expect.stringMatching(/^GRANTED.* --local --reason/)]);
    expectRefusal(await claim(a, pr, "--local", "--shared"), "not both");
  });
});

test.each([
  ["lock:either", "--shared", "--local", "shared"],
  ["pr:acme/either#", "--local", "--shared", "local"],
])("each verb finds a claim on %s that was taken %s", async (prefix, flag, otherFlag, scope) => {
  const [a, b] = [await newAgent(one, { joined: true }), await newAgent(one)];
  const r = unique(prefix);
  const { token } = (await succeed(claim(a, r, flag, "--json"))).json.claim;
  for (const verb of ["heartbeat", "check"]) {
    expect((await a.run(verb, r)).stdout).toMatch(lines(`held ${r} until ts`));
  }
  await succeed(b.run("check", r, "--token", String(token)));
  expect((await a.run("watch", r)).stdout).toBe(`held with token ${token}\n`);
  expect((await b.run("lease", r)).json.claim.token).toBe(token);

  const theirs = new RegExp(`${a.thread}\\S* has a ${scope} claim`);
  for (const verb of ["release", "check"]) expect((await b.run(verb, r)).stderr).toMatch(theirs);
  expect((await b.run("lease", r, otherFlag)).stderr).toMatch(theirs);
  expectRefusal(await a.run("release", r, otherFlag), `your claim on it is ${scope}`);
  expect((await a.run("release", r)).stdout).toBe(`released ${r}\n`);
  expect((await b.run("lease", r)).json.held).toBe(false);
});

test("Told: a local holder loses to a shared one elsewhere, and its waiter goes on waiting", async () => {
  const [a, b, z] = [
    await newAgent(one),
    await newAgent(one),
    await newAgent(two, { joined: true }),
  ];
  const r = unique("task:MX-");
  await succeed(claim(a, r));
  await claim(b, r, "--wait");
  await succeed(claim(z, r, "--shared"));
  await expect
    .poll(async () => (await a.notices()).at(-1))
    .toMatch(`LOST: your claim was local, and ${z.address} has a shared one`);
  expect((await a.run("check", r)).code).toBe(75);
  expectRefusal(await a.run("heartbeat", r), `${z.address} has a shared claim`);
  await succeed(a.run("join", "--description", "lost it"));
  expectRefusal(await a.run("heartbeat", r, "--shared"), `${z.address} does`);
  expect(await b.notices()).toEqual([]);
  await succeed(z.run("release", r, "--shared"));
  await expect.poll(b.notices).toEqual([expect.stringMatching(/^GRANTED/)]);
});

test.each(["local", "shared"])(
  "a %s wait may not close a cycle through the other scope",
  async (last) => {
    const [a, b, pr, lock] = [await newAgent(one), await newAgent(one), newPr(), unique("lock:c")];
    await succeed(claim(a, lock));
    await succeed(claim(b, pr));
    const waits = [() => claim(a, pr, "--wait"), () => claim(b, lock, "--wait")];
    const [first, closing] = last === "local" ? waits : waits.toReversed();
    expect((await first()).code).toBe(75);
    const refused = await closing();
    expectRefusal(refused, `${a.thread}@one waits for ${pr} behind ${b.thread}`);
    expect(refused.stderr).toContain(`${b.thread} waits for ${lock} behind ${a.thread}@one`);
    // The refused wait left nothing behind, and a holder who renews begins none.
    await succeed(last === "local" ? claim(a, lock, "--wait") : claim(b, pr, "--wait"));
  },
);

test("a renewal says so, and a bare number says which key it took", async () => {
  const machine = world.machine();
  const a = await newAgent(machine);
  const everywhere = "  its key is pr:7: that PR of every repository, as no defaultRepo is set.";
  expect((await claim(a, "pr:7")).stdout).toMatch(lines("held pr:7 until ts", everywhere));
  await succeed(machine.bus("config", "set", "defaultRepo", "acme/api"));
  expect((await claim(a, "pr:8")).stdout).toContain("its key is pr:acme/api#8");
  expect((await claim(a, "pr:acme/api#8")).stdout).toMatch(/^held .*\n {2}renewed: .*\n$/);
  expect((await claim(a, "pr:8", "--json")).json.renewed).toBe(true);
});

test("with the relay away it exits 69, unless --local or localRepos says that it is local", async () => {
  const a = await newAgent(one);
  await relay.stop();
  expectRefusal(await claim(a, newPr()), "--local", 69);
  await succeed(claim(a, newPr(), "--local"));
  await succeed(one.bus("config", "set", "localRepos", "Mine/*, acme/notes"));
  const codes = async (...claims: string[][]) =>
    (await Promise.all(claims.map(([r, ...flags]) => claim(a, r, ...flags)))).map(
      ({ code }) => code,
    );
  expect(await codes(["pr:mine/x#1"], ["pr:acme/notes#1"])).toEqual([0, 0]);
  expect(
    await codes(["pr:mine2/x#2"], ["pr:acme/notes2#2"], ["pr:99999"], ["pr:mine/x#3", "--shared"]),
  ).toEqual([69, 69, 69, 69]);
  await succeed(one.bus("config", "set", "localRepos", "*"));
  expect(await codes(["pr:99999"], [newPr()])).toEqual([0, 0]);
});
