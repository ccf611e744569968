import { beforeAll, expect, test } from "vitest";
import { unique } from "../contract/support.ts";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine, installInOldBb } from "./bb-machine.ts";
import { ask, bbThread, numberIn } from "./support.ts";

const world = worldForFile();
const machine = new BbMachine(world, undefined, installInOldBb(world, "git"));
const { bb } = machine;

beforeAll(() => succeed(machine.bus("config", "set", "attentionPrompt", "0s")));

async function itemOf(thread: string) {
  const items: { subject: string }[] = (await machine.bus("attention", "--json")).json.items;
  return items.find(({ subject }) => subject === thread);
}
const expectWaiting = (thread: string) =>
  expect
    .poll(() => itemOf(thread))
    .toMatchObject({ command: `bb thread interactions list ${thread}` });
const expectAnswered = (thread: string) => expect.poll(() => itemOf(thread)).toBeUndefined();

/** A thread that has never used the bus. */
async function stranger() {
  const id = unique("thr_");
  await bb.add(id, undefined, true);
  return id;
}

test.each(["in a turn", "while idle"])(
  "a thread waits on its user %s, until answered",
  async (when) => {
    const id = await stranger();
    if (when === "in a turn") await bb.beginTurn(id);
    await bb.prompt(id, true);
    await expectWaiting(id);
    await bb.prompt(id, false);
    await expectAnswered(id);
  },
);

test("a prompt that opened while the plugin was off is found", async () => {
  const id = await stranger();
  await bb.disable();
  await bb.beginTurn(id, true);
  await machine.load();
  await expectWaiting(id);
});

test("prompts that opened or closed while bb's socket was down are found, after a fault too", async () => {
  const [opens, closes] = [await stranger(), await stranger()];
  await bb.beginTurn(closes, true);
  await expectWaiting(closes);
  await bb.setConnected(false);
  await Promise.all([bb.beginTurn(opens, true), bb.prompt(closes, false)]);
  await bb.fail("threads.list", { status: 500, code: null });
  await bb.setConnected(true);
  await expectWaiting(closes);
  await bb.fail("threads.list");
  await expectWaiting(opens);
  await expectAnswered(closes);
});

test("a late answer of bb does not bring back a prompt", async () => {
  const id = await stranger();
  await bb.beginTurn(id);
  await bb.stall("threads.interactions.list");
  await bb.prompt(id, true);
  await bb.overtake("threads.interactions.list");
  await bb.prompt(id, false);
  await succeed(machine.as(id)("status"));
  await bb.answerLate();
  expect(await itemOf(id)).toBeUndefined();
});

test("asks that a prompt held up steer the turn as soon as it is answered", async () => {
  const [a, b] = [await bbThread(machine), await bbThread(machine, { lingers: true })];
  await bb.beginTurn(b.id, true);
  // Each refusal doubles the time to the next try, so after these that is 30 s away.
  const numbers = [];
  for (let i = 0; i < 7; i++) numbers.push(numberIn(await succeed(a.run(...ask(b.id)))));
  expect(await b.heard()).toEqual([]);
  await bb.prompt(b.id, false);
  await expect.poll(b.heard, { timeout: 20_000 }).toEqual(numbers);
});
