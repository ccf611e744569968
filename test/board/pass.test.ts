import { expect, test } from "vitest";
import { openCluster } from "./simulated.ts";

const key = "AG-1@a";
const words = { done: "the schema", next: "the backfill" };

/** `giver` on `b` holds a task of a shared project. */
async function held() {
  const world = await openCluster();
  const { a, b, c, call, plan, add } = world;
  await add(a, "work");
  await plan(a, "share", { project: "AG" });
  await call(c, "heir", "join", { description: "takes over" });
  await call(b, null, "thread.add", { thread: "mate" });
  await call(b, "giver", "task.take", { key });
  const handoffsOn = (machine) => machine.messages().filter(({ kind }) => kind === "handoff");
  const holder = async () => (await plan(a, "show", { key })).lease.holder;
  return { ...world, handoffsOn, holder };
}

test.each([
  ["c", "heir", "heir@c"],
  ["b", "mate", "mate"],
])(
  "a handoff to a thread on %s arrives with the lease, and is answered",
  async (name, heir, to) => {
    const world = await held();
    const { b, call, pass, handoffsOn, heard } = world;
    const there = world[name];
    if (there !== b) await call(b, "giver", "join", { description: "gives" });
    await call(b, "giver", "task.pass", { key, to, ...words });
    await pass(1_000);
    const mail = await call(there, heir, "recv");
    expect(mail.map(({ text }) => text)).toEqual([
      expect.stringMatching(/from bus.*GRANTED to you, .*task take AG-1@a/),
      expect.stringMatching(/handoff from giver.*ref=task:AG-1@a.*the schema.*the backfill/),
    ]);
    await call(there, heir, "ack", { ack_of: mail[1].seq, answer: "on it" });
    await call(there, heir, "task.take", { key });
    await call(there, heir, "task.done", { key });
    await pass(1_000);
    expect(heard(b, "giver")).toEqual([expect.stringContaining("on it")]);
    expect(handoffsOn(b)).toMatchObject([{ answered_at: expect.any(Number), receipt_due: null }]);
  },
);

test("a pass that is refused moves nothing and sends nothing", async () => {
  const { b, c, call, answer, pass, handoffsOn, holder } = await held();
  const refusal = async (thread: string, to: string) =>
    (await answer(b, thread, "task.pass", { key, to, ...words })).error.code;
  expect(await refusal("giver", "heir@c")).toBe("not_joined");
  await call(b, "giver", "join", { description: "gives" });
  expect(await refusal("giver", "stranger@c")).toBe("unknown_address");
  expect(await refusal("giver", "stranger")).toBe("unknown_address");
  expect(await refusal("mate", "giver")).toBe("not_held");
  await pass(1_000);
  expect([await holder(), handoffsOn(b), handoffsOn(c)]).toEqual(["giver@b", [], []]);
});

test.each(["heir@c", "mate"])(
  "wherever its link is cut, a pass to %s does both or neither",
  async (to) => {
    const outcomes = new Set<boolean>();
    for (let [events, wasOver] = [0, false]; !wasOver; events++) {
      const { b, c, call, pass, runEvents, handoffsOn, holder, close } = await held();
      await call(b, "giver", "join", { description: "gives" });
      let isAnswered = false;
      void b.call("giver", "task.pass", { key, to, ...words }).then(() => {
        isAnswered = true;
      });
      wasOver = await runEvents(events, () => isAnswered);
      b.uplink.cable?.cut();
      await pass(30_000);
      const hasMoved = (await holder()) !== "giver@b";
      expect(handoffsOn(to === "mate" ? b : c)).toHaveLength(Number(hasMoved));
      outcomes.add(hasMoved);
      close();
    }
    expect([...outcomes].sort()).toEqual([false, true]);
  },
);

test("the relay cannot read a handoff", async () => {
  const { b, call, pass } = await held();
  const sent: string[] = [];
  b.uplink.version = { up: (frame) => void sent.push(JSON.stringify(frame)) };
  b.uplink.cable?.cut();
  await pass(2_000);
  await call(b, "giver", "task.pass", { key, to: "mate", ...words });
  expect(sent.join()).toContain("task.pass");
  expect(sent.join()).not.toMatch(/the schema|the backfill/);
});

test("notices cross to the creator and the assignee, each in its own names", async () => {
  const { a, b, c, call, plan, pass } = await held();
  const mailOf = async (machine, thread: string) => {
    await pass(1_000);
    return (await call(machine, thread, "recv")).map(({ text }) => text);
  };
  const add = () => call(a, "boss", "task.add", { project: "AG", title: "t", assignee: "heir@c" });
  await add();
  expect(await mailOf(c, "heir")).toEqual([
    expect.stringMatching(/from bus.*ASSIGNED to you by boss@a.*task take AG-2@a/s),
  ]);
  await call(c, "heir", "task.take", { key: "AG-2" });
  await call(c, "heir", "task.block", { key: "AG-2", reason: "no password" });
  await call(c, null, "thread.archive", { thread: "heir" });
  expect(await mailOf(a, "boss")).toEqual([
    expect.stringMatching(/BLOCKED by heir@c.*task move AG-2 ready/s),
    expect.stringMatching(/UNASSIGNED, because heir@c has gone/),
  ]);
  expect((await plan(b, "show", { key: "AG-2" })).assignee).toBeNull();
  await call(a, "boss", "task.comment", { key: "AG-2", text: "it is in the vault" });
  await plan(a, "move", { key: "AG-2", state: "ready" });
  expect((await call(b, "mate", "task.next", { project: "AG" })).claimed.comments).toMatchObject([
    { author: "boss@a", text: "it is in the vault" },
  ]);
});
