import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { HomeWatch, lockHome } from "../local-server/index.ts";
import { worldForTest } from "./support/lifetime.ts";

test("a server whose home went to another while it started finds that out", async () => {
  const home = join(worldForTest().dir, "home");
  const first = lockHome(home);
  rmSync(home, { recursive: true });
  const second = lockHome(home);
  const watches = [second, first].map((lock) => new HomeWatch(home, lock));
  onTestFinished(() => {
    for (const watch of watches) watch.close();
    for (const lock of [first, second]) lock.release();
  });
  await expect.poll(() => watches.map(({ lost }) => lost.aborted)).toEqual([false, true]);
});
