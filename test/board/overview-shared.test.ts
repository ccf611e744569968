import { expect, test } from "vitest";
import { twoServers } from "../api/support.ts";
import { worldForTest } from "../support/lifetime.ts";

test("the board, children and comments read alike from a shared project's copy", async () => {
  const { proxy, here, a, b } = await twoServers(worldForTest(), "near", "far");
  const [project, key] = ["AG", "AG-1"];
  await b.call("task.project.add", { project });
  const children = ["low", "urgent", "high"].map((priority) => ({
    title: "c",
    parent: "e",
    priority,
  }));
  await b.call("task.add-many", {
    project,
    tasks: [{ name: "e", title: "e", kind: "epic" }, ...children],
  });
  await b.call("task.move", { key: "AG-4", state: "cancelled" });
  for (const text of ["c1", "c2"]) await b.call("task.comment", { key, text });
  const read = async (bus) => [
    await bus.call("task.board", { project }),
    await bus.call("task.show", { key, comments: 1, after: 1 }),
  ];
  const local = await read(b);
  await b.call("task.share", { project });
  expect(await read(b)).toMatchObject(local);
  const inFull = JSON.stringify(local).replace(/"(AG(?:-\d)?|b)"/g, '"$1@far"');
  expect(await read(a)).toMatchObject(JSON.parse(inFull));

  // A read sees every answered write, and with the relay away says how old it is.
  await b.call("task.take", { key: "AG-3" });
  const board = async () => here.bus("task", "board", project);
  const leased = /in_progress \(1\)\nAG-3@far .*leased to b@far/;
  expect((await board()).stdout).toMatch(leased);
  proxy.set("cut");
  await expect.poll(() => here.relayState()).not.toBe("connected");
  const stale = await board();
  expect([stale.code, stale.stdout]).toEqual([0, expect.stringMatching(leased)]);
  expect(stale.stderr).toMatch(/relay/);
});
