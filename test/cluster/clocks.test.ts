import { expect, test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { ServerProcess } from "../support/server.ts";

const TEN_MINUTES = 600_000;

/** A command prefix that moves a Node program's wall clock. */
const skewed = (ms: number) => [
  "env",
  `NODE_OPTIONS=--import=data:text/javascript,Date.now=(now=>()=>now()+${ms})(Date.now)`,
];

test("local clocks trusted: a clock that is ten minutes ahead ends no five-minute claim", async () => {
  const world = worldForTest();
  const relay = await world.relay();
  const [a, b] = await Promise.all(
    Object.entries({ a: 0, b: TEN_MINUTES }).map(async ([name, skew]) => {
      const server = new ServerProcess(world.machine(name));
      server.prefix = skewed(skew);
      await (await server.start()).machine.connect(relay);
      await server.call("t", "join", { description: name });
      return server;
    }),
  );
  const { claim } = await a.shared("t", "claim", "pr:1", { ttl: "5m" });
  const lease = await b.shared("t", "lease", "pr:1");
  expect(Date.parse(lease.fetched_at)).toBeGreaterThan(Date.parse(claim.expires));

  expect((await b.shared("t", "claim", "pr:1")).result).toBe("busy");
  const local = async () =>
    (await b.call("u", "claim", { resource: "pr:1", reason: "r", local: true })).result;
  const listed = async () => (await b.call(null, "claims")).result;
  await expect.poll(listed).toMatchObject([{ holder: expect.stringMatching(/^t/), state: "held" }]);
  expect(await local()).toMatchObject({ result: "busy" });
  expect((await b.shared("t", "claim", "pr:2", { ttl: "5m" })).result).toBe("held");
  for (const [from, to] of [
    [a, b],
    [b, a],
  ]) {
    await from.call("t", "note", { to: `t@${to.machine.name}`, body: "hello" });
    const notes = async () => (await to.call(null, "log", { to: "t", kind: "note" })).result;
    await expect.poll(notes).toHaveLength(1);
  }

  // Nor does a relay that takes over with such a clock.
  await relay.stop("SIGKILL");
  relay.prefix = skewed(TEN_MINUTES);
  await relay.start();
  await expect.poll(async () => (await b.shared("t", "claim", "pr:1")).result).toBe("busy");
  const { relay_now } = await b.shared("t", "lease", "pr:1");
  expect(Date.parse(relay_now)).toBeGreaterThan(Date.parse(claim.expires));
  await expect.poll(async () => (await a.shared("t", "heartbeat", "pr:1")).result).toBe("held");
  expect((await b.shared("t", "heartbeat", "pr:2")).result).toBe("held");
});
