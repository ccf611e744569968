import { subscribe } from "node:diagnostics_channel";
import { setImmediate } from "node:timers/promises";
import { afterEach, beforeEach, expect, test } from "vitest";
import { MINUTE, SECOND } from "../../packages/base/core/duration.ts";
import { systemClock } from "../../packages/base/system/clock.ts";
import { InProcess } from "../events/in-process.ts";
import { Receiver } from "../support/receiver.ts";

// The server's time passes only in `pass`, so no test here depends on the machine's speed.

let now: number;
let timers: Set<{ at: number; run(): void }>;
let home: InProcess;
let receiver: Receiver;
const clock = {
  ...systemClock,
  wall: () => 1.8e12 + now,
  steady: () => now,
  uptime: () => now,
  after(ms, run) {
    const timer = { at: now + ms, run };
    timers.add(timer);
    return () => void timers.delete(timer);
  },
};

beforeEach(async () => {
  now = 0;
  timers = new Set();
  home = new InProcess(undefined, clock);
  receiver = await new Receiver().start();
});
afterEach(() => {
  receiver.close();
  const faults = home.errors.splice(0).filter((logged) => !logged.webhook);
  home.close();
  expect(faults).toEqual([]);
});

let dialled = 0;
subscribe("net.client.socket", () => dialled++);

async function pass(ms: number, isDone = () => false) {
  const end = now + ms;
  for (;;) {
    for (let turn = 0; turn < 8; turn++) await setImmediate();
    if (isDone()) return;
    const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
    now = Math.max(now, next?.at ?? end);
    if (!next) return;
    timers.delete(next);
    next.run();
  }
}

const tries = () => {
  const { delivered, failed } = home.server.services.webhooks.tries;
  return delivered + failed;
};

/** Lets time pass until the next try begins. Returns its request, once the answer is in. */
async function triedWithin(ms: number) {
  const [before, dialledBefore, number] = [tries(), dialled, receiver.received.length + 1];
  await pass(ms, () => dialled > dialledBefore);
  expect(dialled).toBe(dialledBefore + 1);
  await expect.poll(tries, { interval: 2 }).toBe(before + 1);
  return receiver.request(number);
}

const add = (input = {}) =>
  home.bus.call("webhook.add", { url: receiver.url, types: ["build"], ...input });
const row = async () => (await home.bus.call("webhook.list"))[0];
const publish = (payload: unknown, type = "build.failed") =>
  home.bus.call("publish", { type, source: "ci", payload });
const payloads = ({ alert }) => alert.data.entries.map(({ envelope }) => envelope.payload);

test("a burst is one alert, of the wanted types, from when the webhook was added", async () => {
  await publish("before");
  await add({ types: ["build.*, deploy"] });
  for (let n = 0; n < 12; n++) {
    await publish(n, n % 2 ? "build.failed" : "deploy");
    await publish("unwanted", "builder");
    await pass(SECOND);
  }
  const request = await triedWithin(5 * SECOND);
  expect(payloads(request)).toEqual([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
  expect(request.alert.text).toMatch(/^bus: 12 events\n• deploy 0\n.*\nand 2 more$/s);
  await pass(MINUTE);
  expect(await row()).toMatchObject({ pending: 0, failure: null });
  expect(tries()).toBe(1);
});

test("a new webhook is sent the items that are open, which no other is sent again", async () => {
  const subjects = (request) => payloads(request).map(({ subject }) => subject);
  await add({ types: [], url: `${receiver.url}/first` });
  await home.bus.call("task.project.add", { project: "AG" });
  for (const title of ["one", "two", "three"]) {
    const { key } = await home.bus.call("task.add", { project: "AG", title });
    await home.bus.call("task.move", { key, state: "blocked" });
  }
  expect(subjects(await triedWithin(8 * SECOND))).toEqual(["AG-1", "AG-2", "AG-3"]);
  await home.bus.call("task.move", { key: "AG-2", state: "ready" });
  await pass(MINUTE);

  await add({ types: ["bus.attention"] });
  await add({ url: `${receiver.url}/builds` });
  home.restart();
  const request = await triedWithin(5 * SECOND);
  expect([request.path, subjects(request)]).toEqual([Receiver.SECRET_PATH, ["AG-1", "AG-3"]]);
  await pass(MINUTE);
  expect(receiver.received).toHaveLength(2);
});

test("a burst that never ends is sent all the same, and a huge one in parts", async () => {
  await add();
  for (let n = 0; n < 20; n++) {
    await publish(n);
    await pass(SECOND);
  }
  await publish(20);
  expect(payloads(await triedWithin(SECOND))).toHaveLength(21);
  await Promise.all(Array.from({ length: 1_500 }, (_, n) => publish(n + 21)));
  const parts = [await triedWithin(5 * SECOND), await triedWithin(5 * SECOND)].map(payloads);
  expect(parts.map(({ length }) => length)).toEqual([1_000, 500]);
  expect(parts.flat()).toEqual(Array.from({ length: 1_500 }, (_, n) => n + 21));
});

test("a failed alert comes again under its id, ever later, across restarts, and the next waits", async () => {
  await add();
  receiver.answer = 500;
  await publish("first");
  const requests = [await triedWithin(3 * SECOND)];
  await publish("second");
  const gaps = [11, 21, 41, 81, 161, 321, 601, 601];
  for (const gap of gaps) {
    home.restart();
    requests.push(await triedWithin(gap * SECOND));
  }
  const times = requests.map(({ headers }) => Number(headers["webhook-timestamp"]));
  expect(times.slice(1).map((time, n) => time - times[n])).toEqual(gaps);
  expect(new Set(requests.map(({ headers, body }) => headers["webhook-id"] + body)).size).toBe(1);
  expect(await row()).toMatchObject({ pending: 1, failure: "it answered HTTP 500" });

  // A test that arrives cuts the wait short.
  receiver.answer = 200;
  await home.bus.call("webhook.test", { name: "alerts" });
  expect(payloads(await triedWithin(2 * SECOND))).toEqual(["first"]);
  const next = await triedWithin(5 * SECOND);
  expect(payloads(next)).toEqual(["second"]);
  expect(next.headers["webhook-id"]).not.toBe(requests[0].headers["webhook-id"]);
  expect(await row()).toMatchObject({ pending: 0, failure: null });
});

test("a type that no event has had is pointed out", async () => {
  await publish("seen");
  const types = ["build", "bus.attention", "task_failed", "bus.task.faild"];
  const { notes } = await home.bus.request("webhook.add", { url: receiver.url, types });
  expect(notes.join().match(/(?<=no event has had the type )\S+/g)).toEqual(types.slice(2));
});

test("after its last try an alert is dead letters, which can be retried", async () => {
  await add({ max_tries: 2 });
  receiver.answer = 410;
  await publish("lost");
  await triedWithin(3 * SECOND);
  await triedWithin(11 * SECOND);
  await pass(MINUTE);
  const letters = await home.bus.call("deadletter.list");
  expect(letters).toMatchObject([{ group: "webhook/alerts", envelope: { payload: "lost" } }]);
  expect((await home.bus.call("attention")).counts.dead_letters).toBe(1);

  receiver.answer = 200;
  await home.bus.call("deadletter.retry", { id: letters[0].id });
  expect(payloads(await triedWithin(3 * SECOND))).toEqual(["lost"]);
  expect(await home.bus.call("deadletter.list")).toEqual([]);
});

test("a failing webhook of every event does not feed on its own dead letters", async () => {
  receiver.close();
  await add({ types: ["bus"], max_tries: 1 });
  await pass(10 * MINUTE);
  const { length } = await home.bus.call("deadletter.list", { count: 1_000 });
  await pass(10 * MINUTE);
  expect(length).toBeGreaterThan(0);
  expect(await home.bus.call("deadletter.list", { count: 1_000 })).toHaveLength(length);
});

test("a receiver that never answers holds up no call and no other webhook", async () => {
  const quick = await new Receiver().start();
  receiver.answer = () => undefined;
  await add();
  await add({ url: quick.url });
  for (const n of [1, 2]) {
    await publish(n);
    await pass(3 * SECOND);
    expect(payloads(await quick.request(n))).toEqual([n]);
    await expect.poll(tries).toBe(n);
  }
  quick.close();
  await receiver.request(1);
  await pass(7 * SECOND);
  expect(await row()).toMatchObject({ pending: 1, failure: "it did not answer within 10 s" });
});

test("no redirect is followed, and no answer's body is read", async () => {
  await add();
  receiver.answer = (response) => response.writeHead(307, { location: "/elsewhere" }).end();
  await expect(home.bus.call("webhook.test", { name: "alerts" })).rejects.toThrow(
    "HTTP 307, and no redirect is followed",
  );
  receiver.answer = (response) => response.write("endless");
  await home.bus.call("webhook.test", { name: "alerts" });
  expect(receiver.received.map(({ path }) => path)).toEqual(Array(2).fill(Receiver.SECRET_PATH));
});

test("a removed webhook sends no more, and no consumer can touch a webhook's group", async () => {
  await add();
  const group = { stream: "events", group: "webhook/alerts" } as const;
  for (const [op, more] of [
    ["stream.consume", { consumer: "c" }],
    ["stream.ack", { ids: [1] }],
    ["stream.forget", {}],
  ] as const) {
    await expect(home.bus.call(op, { ...group, ...more })).rejects.toMatchObject({
      code: "invalid",
    });
  }
  receiver.answer = () => undefined;
  await publish("under way");
  await pass(3 * SECOND);
  await receiver.request(1);
  await home.bus.call("webhook.remove", { name: " Alerts" });
  await publish("later");
  await pass(MINUTE);
  home.restart();
  expect(await home.bus.call("stream.groups")).toEqual([]);
  expect(await home.bus.call("deadletter.list")).toEqual([]);
  expect(await home.bus.call("webhook.list")).toEqual([]);
  expect(receiver.received).toHaveLength(1);
});

test("events that retention dropped unread are told of", async () => {
  await home.bus.call("config.set", { key: "keepEvents", value: "1000" });
  await add();
  await Promise.all(Array.from({ length: 3_000 }, (_, n) => publish(n)));
  await pass(SECOND / 2);
  const sent = [];
  while (sent.at(-1)?.data.entries.at(-1).envelope.payload !== 2_999) {
    sent.push((await triedWithin(5 * SECOND)).alert);
  }
  expect(sent[0].text).toMatch(/\n\d+ events were dropped unread/);
  const told = sent.reduce((sum, { data }) => sum + data.missed + data.entries.length, 0);
  // The one more is `bus.webhook.added`.
  expect(told).toBe(3_001);
  expect((await row()).missed).toBe(0);
});

test.each([false, true])("a message's text is sent only if asked for: %s", async (asked) => {
  await home.bus.call("config.set", { key: "attentionAsk", value: "0s" });
  await home.bus.call("thread.add", { thread: "b" });
  await add({ types: ["bus.message", "bus.attention"], message_text: asked });
  await home.bus.as("a").call("question", { to: ["b"], ref: "pr:1", ask: "is the key tangerine?" });
  const { body, alert } = await triedWithin(8 * SECOND);
  const types = alert.data.entries.map(({ envelope }) => envelope.type);
  expect(types).toEqual(["bus.message.stored", "bus.attention.raised"]);
  expect(body.includes("tangerine")).toBe(asked);
  expect(alert.text.split("tangerine").length - 1).toBe(asked ? 2 : 0);
});

test("users' text pings nobody, and forges no line", async () => {
  await add();
  await publish("<!channel> <@U1> <https://a.example|b> &lt; @here (@bob) x@everyone /@all\n• no");
  await publish("w@laptop src/@types");
  const request = await triedWithin(3 * SECOND);
  expect(request.alert).toMatchObject({ mrkdwn: false, unfurl_links: false });
  expect(request.alert.text.replaceAll("\u200b", "·").split("\n")).toEqual([
    "bus: 2 events",
    '• build.failed "&lt;!channel&gt; &lt;@·U1&gt; &lt;https://a.example|b&gt; &amp;lt; @·here (@·bob) x@·everyone /@·all\\n• no"',
    '• build.failed "w@laptop src/@types"',
  ]);
  expect(payloads(request)[0]).toContain("<!channel> <@U1>");
});
