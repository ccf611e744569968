import { expect, test } from "vitest";
import { resultOf } from "./history.ts";
import { a, b, cableOf, cluster, pass, start } from "./script.ts";

const declare = (thread: string, ...capabilities: string[]) =>
  cluster.ask(a, thread, "task.capabilities", { capabilities });

async function seenOf(thread: string) {
  const peers = resultOf(await cluster.ask(b, null, "peers"));
  return peers.find((peer) => peer.thread === thread && peer.server === a.server)?.capabilities;
}

test("capabilities that are declared while the join is in flight reach other servers", async () => {
  await start();
  cableOf(a).down.stall(500);
  const joining = a.call("v", "join", { description: "late" });
  await pass(100);
  await declare("v", "gpu");
  await cluster.finish(joining);
  await pass(2_000);
  expect(await seenOf("v")).toEqual(["gpu"]);
});

test("a declaration that the link lost is made good, and so are all after a lost store", async () => {
  await start();
  await declare("t", "gpu");
  await pass(2_000);
  cableOf(a).up.silent = true;
  await declare("t", "rust");
  expect(await seenOf("t")).toEqual(["gpu"]);
  await pass(30_000);
  expect(await seenOf("t")).toEqual(["rust"]);
  cluster.loseStore();
  await pass(30_000);
  expect(await seenOf("t")).toEqual(["rust"]);
});
