import { test } from "vitest";
import { drainUnderFire } from "./drain.ts";

test("6 workers on three servers drain 600 tasks while all are killed in turn", async () => {
  await drainUnderFire({ workers: 6, tasks: 600, rounds: 4 });
});
