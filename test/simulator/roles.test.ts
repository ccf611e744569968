import { expect, test } from "vitest";
import { codeOf, resultOf } from "./history.ts";
import { a, b, cableOf, cluster, pass, start, unanswered } from "./script.ts";
import type { Machine } from "./world/machine.ts";
import { lacking } from "./world/versions.ts";

const take = (machine: Machine, thread: string) =>
  cluster.ask(machine, thread, "join", { role: ["red"] });
const startAsk = (text: string) =>
  a.call("t", "question", { to: ["role:red"], ref: "lock:m", ask: text });
const ask = (text: string) => cluster.finish(startAsk(text));
const chosenFor = async (text: string) => resultOf(await ask(text))[0].to;
const noticesOn = (machine: Machine) =>
  machine.messages().flatMap(({ sender, body }) => (sender === "bus" ? [body] : []));

test("an ask passes on from a server that stays offline, whose thread is told on its return", async () => {
  await start({ servers: 3 });
  await take(b, "t");
  expect(await chosenFor("m1")).toBe("t@b");
  await pass(100);
  await cluster.finish((await cluster.ask(b, "t", "recv")).handover.written());
  await take(cluster.machines[2], "t");
  b.crash();
  await pass(25_000);
  expect(noticesOn(a)).toEqual([]);
  expect(await chosenFor("m2")).toBe("t@c");
  await pass(40_000);
  expect(noticesOn(a)).toEqual([expect.stringMatching(/^PASSED ON: t@b .* x1 .* to t@c/)]);
  b.start();
  await pass(5_000);
  expect(noticesOn(b)).toEqual([expect.stringMatching(/^WITHDRAWN: The question x1 /)]);
});

test("an ask that is answered while it passes on is withdrawn, though the link breaks meanwhile", async () => {
  await start();
  await take(a, "u");
  const [{ seq }] = resultOf(await ask("m1"));
  await take(b, "t");
  await pass(1_000);
  await cluster.finish((await cluster.ask(a, "u", "recv")).handover.written());
  cableOf(a).down.silent = true;
  await cluster.ask(a, null, "thread.archive", { thread: "u" });
  await pass(200);
  expect((await cluster.ask(a, "t", "ack", { ack_of: String(seq), answer: "m2" })).answer.ok).toBe(
    true,
  );
  await pass(20_000);
  expect(a.messages().filter(({ role }) => role)).toHaveLength(2);
  for (const machine of [a, b]) {
    expect(resultOf(await cluster.ask(machine, null, "unanswered", { minutes: 0 }))).toEqual([]);
  }
});

test("threads take turns, but a send whose answer was lost goes to the same one again", async () => {
  await start();
  for (const thread of ["t", "u"]) await take(b, thread);
  await pass(1_000);
  await unanswered(a, () => startAsk("m1"));
  const first = await chosenFor("m1");
  const next = [await chosenFor("m2"), await chosenFor("m3")];
  await pass(100);
  expect(next.toSorted()).toEqual(["t@b", "u@b"]);
  const copies = b.messages().filter(({ fields }) => fields.includes("m1"));
  expect(copies.map(({ recipient }) => `${recipient}@b`)).toEqual([first]);
});

test.each([4, 6, 8, 10, 12, 16])(
  "an answer that comes %i ms after its thread gave up the role leaves no ask open in secret",
  async (ms) => {
    await start({ servers: 3 });
    await take(b, "t");
    await ask("m1");
    await take(cluster.machines[2], "t");
    await pass(2_000);
    await cluster.ask(b, "t", "join", { role: [] });
    await pass(ms);
    await cluster.ask(b, "t", "ack", { ack_of: "x1", answer: "m2" });
    await pass(2_000);
    const open = resultOf(await cluster.ask(a, null, "unanswered", { minutes: 0 }));
    expect(open.length).toBe(noticesOn(a).length);
  },
);

test("a relay that lacks roles says so", async () => {
  await start();
  a.uplink.version = lacking("roles");
  a.crash();
  a.start();
  await pass(5_000);
  expect(codeOf(await take(a, "t"))).toBe("unsupported");
});
