import { beforeAll, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { type Agent, expectRefusal, lines, newAgent, unique } from "./support.ts";

const world = worldForFile();
let one: Machine;
let two: Machine;

async function withRole(machine: Machine, role: string): Promise<Agent> {
  const agent = await newAgent(machine);
  const { json } = await succeed(agent.run("join", "--role", role, "--json"));
  return { ...agent, address: json.address };
}
const ask = (from: Agent, to: string, ...more: string[]) =>
  from.run("question", "--to", to, "--ref", "task:T-1", "--ask", "why?", ...more);
const openAsks = async (agent: Agent, ...more: string[]) =>
  (await agent.run("unanswered", "--mine", "--minutes", "0", "--json", ...more)).json;

beforeAll(async () => {
  const relay = await world.relay();
  [one, two] = await Promise.all(["one", "two"].map((name) => world.machine(name).connect(relay)));
});

test("peers lists a role's threads with what they hold, and a description keeps the role", async () => {
  const [a, b] = await Promise.all([newAgent(one), withRole(two, unique("other"))]);
  expect((await a.run("join", "--role", "Role:Lister, docs")).stdout).toBe(
    `joined the shared space as ${a.thread}@one: "docs"  role:docs role:lister\n`,
  );
  await succeed(a.run("join", "--description", "lists"));
  await succeed(a.run("claim", "lock:far", "--reason", "x", "--shared"));
  await succeed(a.run("claim", "lock:near", "--reason", "x"));
  expect((await b.run("peers", "--role", "LISTER")).stdout.replace(/ {2}\[\w+\]/, "")).toMatch(
    lines(`${a.thread}@one  joined ts  role:docs role:lister  lists`, "    holds lock:far"),
  );
  expect((await a.run("peers", "--role", "docs", "--json")).json).toMatchObject([
    { roles: ["docs", "lister"], holds: ["lock:far", "lock:near"], holds_count: 2 },
  ]);
  await succeed(a.run("join", "--role", ""));
  expect((await b.run("peers", "--role", "docs")).stdout).toBe("nobody has that role\n");
});

test("a bad role, a role beside others and a role that nobody has are refused", async () => {
  const role = unique("lonely");
  const a = await withRole(one, role);
  expectRefusal(await a.run("join"), "--description is missing");
  expectRefusal(await a.run("join", "--role", "two words"), "is not a role");
  expectRefusal(await a.run("join", "--role", "a,b,c,d,e,f,g,h,i"), "limit of 8");
  expectRefusal(await ask(a, `role:${role}`, "--to", a.thread), "must be the only --to");
  expectRefusal(await ask(a, `role:${role}`), `no other live thread has the role ${role}`);
  expect(await openAsks(a)).toEqual([]);
});

test("an ask goes to one thread of the role, passes on when that leaves, and then comes back", async () => {
  const role = unique("reviewer");
  const [a, ...reviewers] = await Promise.all([
    newAgent(one, { joined: true }),
    withRole(two, role),
    withRole(two, role),
  ]);
  const { stdout } = await succeed(ask(a, `role:${role}`));
  const [, x, to] = /^relayed (x\d+) question -> (\S+) \(role:\w+\)\n/.exec(stdout) ?? [];
  const [first, second] = reviewers[0].address === to ? reviewers : reviewers.toReversed();
  await expect.poll(first.mail).toMatchObject([{ seq: x, role }]);
  expect(await second.mail()).toEqual([]);

  await succeed(first.run("leave"));
  await expect.poll(second.mail).toMatchObject([{ role, fields: { ask: "why?" } }]);
  expect(await a.notices()).toEqual([expect.stringMatching(`^PASSED ON: ${to} .* ${x} `)]);
  await expect.poll(() => openAsks(first)).toEqual([]);
  await expect.poll(() => openAsks(a, "--fleet")).toMatchObject([{ to_addr: second.address }]);

  await succeed(second.run("join", "--role", ""));
  await expect.poll(a.notices).toContainEqual(expect.stringMatching(/^UNANSWERED: .* no other/));
});

test("a server without a relay has roles of its own", async () => {
  const alone = world.machine("alone");
  const [a, b] = await Promise.all([newAgent(alone), withRole(alone, "tester")]);
  expect((await a.run("peers")).stdout).toMatch(`${b.thread}  on this server alone  role:tester`);
  expect((await ask(a, "role:tester")).stdout).toMatch(`question -> ${b.thread} (role:tester)`);
  await succeed(b.run("ack", "--ack-of", "1", "--answer", "because"));
  await succeed(b.run("leave"));
  expect(await a.notices()).toEqual([]);
  expectRefusal(await ask(a, "role:tester"), "no other live thread");
});
