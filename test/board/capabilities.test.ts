import { expect, test } from "vitest";
import { twoServers } from "../api/support.ts";
import { worldForTest } from "../support/lifetime.ts";

test("capabilities show with a thread and its peer, and follow each new declaration", async () => {
  const { proxy, here, a, b } = await twoServers(worldForTest(), "near", "far");
  const seen = async () => (await b.call("peers")).map(({ capabilities }) => capabilities);
  await a.call("task.capabilities", { capabilities: ["Rust", "gpu"] });
  await a.call("join", { description: "builds" });
  await expect.poll(seen).toEqual([["gpu", "rust"]]);
  expect((await here.bus("peers")).stdout).toMatch(/^a@near .* builds {2}can: gpu, rust\n$/);
  expect((await here.bus("thread", "list")).stdout).toBe("a  active  joined  can: gpu, rust\n");

  await a.call("task.capabilities", { none: true });
  await expect.poll(seen).toEqual([[]]);
  expect((await here.bus("thread", "list")).stdout).toBe("a  active  joined\n");

  // The most that can be declared, while the relay is away, and across a crash.
  const most = Array.from({ length: 20 }, (_, i) => `${10 + i}${"𠀀".repeat(62)}`);
  proxy.set("cut");
  await a.call("task.capabilities", { capabilities: most });
  await here.crash();
  proxy.set("none");
  expect(await a.call("thread.list")).toMatchObject([{ capabilities: most }]);
  await expect.poll(seen).toEqual([most]);

  // Declared while its join is under way.
  const late = a.as("late");
  await Promise.all([
    late.call("join", { description: "late" }),
    late.call("task.capabilities", { capabilities: ["go"] }),
  ]);
  await expect.poll(seen).toEqual([most, ["go"]]);

  await here.endThread("late", "delete");
  expect((await here.bus("thread", "add", "late", "--json")).json.capabilities).toEqual([]);
});
