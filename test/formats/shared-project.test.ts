import { expect, test } from "vitest";
import { openDatabase } from "../../packages/base/sqlite/sqlite.ts";
import { untilState } from "../operating/support.ts";
import { worldForTest } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { Fixture, type StoreDump } from "./fixture.ts";
import { turnClockBack, unpackDatabase, unpackRelay } from "./unpack.ts";

// Release 0.1.0 wrote these homes. `a` shares AG, in which `near` of `a` and `far` of `b` each hold a
// task, and `idle` of `b` waits. The keys are for this test only.
const fixture = new Fixture("../shared-by-0.1.0");

test("a project that 0.1.0 shared moves by itself, with the leases and waits of both servers", async () => {
  const world = worldForTest();
  turnClockBack(world, fixture);
  const relay = await unpackRelay(world, fixture, fixture.json<StoreDump>("store.json.gz"));
  await relay.start();
  const [a, b] = ["a", "b"].map((name) => {
    unpackDatabase(world, fixture, `${name}.db.gz`, `${name}/bus.db`, relay.url);
    return world.machine(name);
  });

  // The other server is upgraded only after the move, and with the sharer off for good.
  await untilState(a, "connected");
  await expect
    .poll(async () => (await a.as("near")("claims", "--mine")).stdout)
    .toContain("shared");
  for (const { argv, json } of fixture.manifest.answers) {
    expect((await succeed(a.as("boss")(...argv))).json, argv.join(" ")).toMatchObject(
      json as object,
    );
  }
  const tokenOf = async (key: string) =>
    String((await a.bus("task", "show", key, "--json")).json.lease.token);
  const farToken = await tokenOf("AG-2");
  await succeed(a.as("near")("task", "done", "AG-3", "--token", await tokenOf("AG-3")));
  await a.stop();

  await untilState(b, "connected");
  const far = b.as("far");
  expect((await far("task", "project", "list", "--json")).json).toMatchObject([
    { key: "AG@a", waiting: ["idle@b"] },
  ]);
  expect((await far("claims", "--mine")).stdout).toContain("task:AG-2@a");
  await succeed(far("heartbeat", "task:AG-2@a"));
  await succeed(far("task", "done", "AG-2@a", "--token", farToken));
  expect((await b.as("idle")("recv", "--wait", "10s")).stdout).toMatch(/GRANTED.*AG-4@a/s);
  const repeat = await far("task", "add", "AG", "--title", "x", "--unique-key", "once", "--json");
  expect(repeat.json).toMatchObject({ key: "AG-1@a", duplicate: true });
});

test("a worker hears of a lease or a wait that ended before the project had moved", async () => {
  const world = worldForTest();
  // By now every lease and wait of the fixture has run out.
  const madeAt = fixture.manifest.madeAt + 25 * 3_600_000;
  turnClockBack(world, { manifest: { madeAt } } as Fixture);
  const relay = await unpackRelay(world, fixture, fixture.json<StoreDump>("store.json.gz"));
  await relay.start();
  const db = openDatabase(unpackDatabase(world, fixture, "a.db.gz", "a/bus.db", relay.url));
  // And 0.1.0 had yet to send these.
  const unsent = [
    ["far@b", "release", "task:AG-1@a"],
    ["far@b", "release", "task:MX@a"],
    ["far@b", "claim", "task:AG-4@a"],
  ].map(([to, kind, resource], order) => {
    const value = { to, order, draft: { kind, fields: { resource } } };
    return { table: "notice", id: String(order), value };
  });
  db.prepare("INSERT INTO records VALUES (NULL, 'notice', ?)").run(JSON.stringify(unsent));
  db.close();
  unpackDatabase(world, fixture, "b.db.gz", "b/bus.db", relay.url);
  const [a, b] = [world.machine("a"), world.machine("b")];
  await untilState(a, "connected");
  await untilState(b, "connected");

  const losses = async () => {
    const { stdout } = await b.bus("log", "--kind", "release");
    const found = stdout.matchAll(/bus -> (\w+) .* resource=(\S+) reason="(LOST|WAIT ENDED)/g);
    return [...found].map(([, ...parts]) => parts.join(" ")).sort();
  };
  await expect
    .poll(losses)
    .toEqual([
      "far task:AG-1@a LOST",
      "far task:AG-2@a LOST",
      "far task:MX@a WAIT ENDED",
      "idle task:AG@a WAIT ENDED",
    ]);
});
