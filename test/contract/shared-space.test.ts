import { beforeAll, expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { type Machine, succeed } from "../support/world.ts";
import { type Agent, expectRefusal, lines, newAgent, TS, unique } from "./support.ts";

const world = worldForFile();
let one: Machine;
let two: Machine;
const pair = () => Promise.all([newAgent(one, { joined: true }), newAgent(two, { joined: true })]);
const ask = (from: Agent, ...to: string[]) =>
  from.run(
    "question",
    ...to.flatMap((address) => ["--to", address]),
    "--ref",
    "task:T-1",
    "--ask",
    "why?",
  );
const numberIn = ({ stdout }: { stdout: string }) => /x\d+/.exec(stdout)?.[0] ?? "";
const claim = (who: Agent, r: string, ...more: string[]) =>
  who.run("claim", r, "--reason", "x", ...more);

beforeAll(async () => {
  const relay = await world.relay();
  [one, two] = await Promise.all(["one", "two"].map((name) => world.machine(name).connect(relay)));
});

test("join publishes a description, joining again replaces it, and leave releases", async () => {
  const a = await newAgent(one);
  expect((await a.run("peers")).stdout).toBe("nobody has joined the shared space\n");
  expect((await a.run("leave")).stdout).toBe("you were not in the shared space\n");
  expectRefusal(await a.run("join", "--description", "two\nlines"), "must be one line");
  expectRefusal(await a.run("join", "--description", "x".repeat(201)), "limit of 200");
  await a.run("join", "--description", "first");
  expect((await a.run("join", "--description", "reviews")).stdout).toBe(
    `joined the shared space as ${a.thread}@one: "reviews"\n`,
  );
  expect((await a.run("peers")).stdout.replace(/ {2}\[(idle|working)\]/, "")).toMatch(
    lines(`${a.thread}@one (you)  joined ts  reviews`),
  );
  expect((await two.bus("peers", "--json")).json).toMatchObject([
    {
      thread: a.thread,
      server: "one",
      description: "reviews",
      joined: expect.stringMatching(TS),
      online: true,
    },
  ]);
  await succeed(claim(a, "lock:left", "--shared"));
  expect((await a.run("leave")).stdout).toBe("left the shared space; 1 shared claim(s) released\n");
  expect((await two.bus("lease", "lock:left", "--shared")).json.held).toBe(false);
  expect((await two.bus("peers", "--json")).json).toEqual([]);
});

test("a crossed question has one number on both servers, and its ack closes it on both", async () => {
  const [a, b] = await pair();
  const sent = await ask(a, b.address);
  const x = numberIn(sent);
  expect(sent.stdout).toMatch(`relayed ${x} question -> ${b.address}\n  awaiting an ack`);
  const row = { seq: x, shared: true, from_thread: a.address, to_addr: b.address };
  await expect.poll(b.mail).toMatchObject([row]);
  expect((await a.run("unanswered", "--mine", "--minutes", "0")).stdout).toMatch(
    lines(
      `${x} ts ${a.address} -> ${b.address} [question] ref=task:T-1 ask=why?`,
      `    awaiting ${b.address}`,
    ),
  );
  expect((await b.run("unanswered", "--mine", "--minutes", "0")).stdout).toContain(
    `ack --ack-of ${x} `,
  );

  await b.run("log", "--unread");
  await expect
    .poll(async () => (await one.bus("log", "--from", a.address, "--json")).json)
    .toMatchObject([{ ...row, state: "read" }]);
  expect((await b.run("ack", "--ack-of", x, "--answer", "because")).stdout).toMatch(
    new RegExp(`^relayed x\\d+ ack -> ${a.address}\n$`),
  );
  await expect.poll(a.mail).toMatchObject([{ kind: "ack", ack_of: x }]);
  for (const agent of [a, b]) {
    expect((await agent.run("unanswered", "--mine", "--minutes", "0", "--json")).json).toEqual([]);
  }
});

test("an asker who closes its own crossed ask closes it on both servers", async () => {
  const [a, b] = await pair();
  await succeed(
    a.run("ack", "--ack-of", numberIn(await ask(a, b.address)), "--answer", "never mind"),
  );
  await expect.poll(b.mail).toMatchObject([{ state: "answered" }]);
});

test("an ack closes a crossed ask even if the asker has left", async () => {
  const [a, b] = await pair();
  const x = numberIn(await ask(a, b.address));
  await a.run("leave");
  await expect.poll(b.mail).toHaveLength(1);
  await succeed(b.run("ack", "--ack-of", x, "--answer", "late"));
  expect(await b.mail()).toMatchObject([{ state: "answered" }]);
});

test("both ends must have joined, and a refusal stores nothing, not even for local recipients", async () => {
  const [[a, b], outsider] = await Promise.all([pair(), newAgent(one)]);
  expectRefusal(await ask(outsider, b.address), `${outsider.thread} is not in the shared space`);
  expectRefusal(await ask(b, `${outsider.thread}@one`), "not in the shared space");
  expectRefusal(
    await ask(a, outsider.thread, b.address, "thr_nobody@two"),
    "thr_nobody@two is not in the shared space",
  );
  expect([await outsider.mail(), await b.mail()]).toEqual([[], []]);
  // One's own server folds to a local address, which needs no join.
  expect((await ask(a, `${outsider.thread}@one`, b.address)).stdout).toMatch(
    /^(sent|queued) #\d+ .*\nrelayed x\d+ /,
  );
});

test("a local and a shared claim on one name block each other on one server", async () => {
  const [a, c] = await Promise.all([
    newAgent(one, { joined: true }),
    newAgent(one, { joined: true }),
  ]);
  const [local, shared] = [unique("lock:l"), unique("lock:s")];
  await succeed(claim(a, local));
  await succeed(claim(a, shared, "--shared"));
  const busy = { code: 75, stdout: expect.stringMatching(`^busy ${a.thread}`) };
  expect(await claim(c, local, "--shared")).toMatchObject({
    ...busy,
    stderr: expect.stringContaining("LOCALLY on this server"),
  });
  const waited = await claim(c, shared, "--wait");
  expect(waited).toMatchObject(busy);
  expect(waited.stderr).toMatch(
    new RegExp(`holds ${shared} SHARED.*not queue.*claim ${shared} --shared --reason x --wait`),
  );
  expect((await c.run("claims", "--mine", "--json")).json).toEqual([]);
  await succeed(claim(a, local, "--shared"));
});

test("another server's shared claim blocks a local claim, and a local grant until it ends", async () => {
  const [[a, b], c] = await Promise.all([pair(), newAgent(one)]);
  const r = unique("lock:r");
  await claim(a, r);
  await claim(c, r, "--wait");
  await succeed(claim(b, r, "--shared"));
  await expect.poll(async () => (await one.bus("claims")).stdout).toContain(`${r}  ${b.address}`);
  expect(await claim(a, r)).toMatchObject({
    code: 75,
    stderr: expect.stringContaining(`${b.address} holds ${r} SHARED`),
  });
  await b.run("release", r, "--shared");
  await expect.poll(c.notices).toEqual([expect.stringMatching(/^GRANTED/)]);
});
