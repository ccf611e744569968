import { expect, test } from "vitest";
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
