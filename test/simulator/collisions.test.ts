import { expect, test } from "vitest";
import { MINUTE } from "../../packages/base/core/index.ts";
import { a, b, cluster, pass, start } from "./script.ts";
import type { Machine } from "./world/machine.ts";
import { lacking } from "./world/versions.ts";

/** Whom a thread is told of now. */
function told(machine: Machine, thread: string) {
  const pending = machine.program.services.collisions.pendingFor(thread);
  pending?.told();
  return [...(pending?.notice.matchAll(/^- (\S+):/gm) ?? [])].map(([, other]) => other);
}

async function edit(machine: Machine, thread: string, file = "edited.ts") {
  machine.edit(thread, file);
  await pass(500);
}

test("edits collide for half an hour, and two threads hear of each other again only after as long apart", async () => {
  await start();
  await edit(a, "t");
  await pass(31 * MINUTE);
  await edit(b, "u");
  expect([told(a, "t"), told(b, "u")]).toEqual([[], []]);
  await pass(29 * MINUTE);
  await edit(a, "t");
  expect([told(a, "t"), told(b, "u")]).toEqual([["u@b"], ["t@a"]]);
  for (const [minutes, expected] of [
    [2, []],
    [31, ["u@b"]],
  ] as const) {
    await pass(minutes * MINUTE);
    await edit(a, "t", "other/edited.ts");
    await edit(b, "u", "other/edited.ts");
    expect(told(a, "t")).toEqual(expected);
  }
});

test("a server that was down learns of a collision, among more edits than fit one request", async () => {
  await start();
  await edit(b, "u", "999/edited.ts");
  b.crash();
  for (let file = 0; file < 1_000; file++) a.edit("t", `${file}/edited.ts`);
  await pass(500);
  a.crash();
  b.start();
  await pass(5_000);
  a.start();
  await pass(5_000);
  expect([told(a, "t"), told(b, "u")]).toEqual([["u@b"], ["t@a"]]);
});

test("a server that has turned it off, or lacks the capability, takes no part", async () => {
  await start({ servers: 3 });
  const [, , c] = cluster.machines;
  await cluster.ask(b, null, "config.set", { key: "collisions", value: "false" });
  c.crash();
  c.uplink.version = lacking("edits", ["edits"]);
  c.start();
  await pass(5_000);
  for (const machine of [c, b, a]) await edit(machine, "t");
  expect([a, b, c].flatMap((machine) => told(machine, "t"))).toEqual([]);
});
