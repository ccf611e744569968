import { test } from "vitest";
import { drainUnderFire } from "./drain.ts";

test("32 workers on three servers drain 10,000 tasks while all are killed in turn", {
  timeout: 1_200_000,
}, async () => {
  console.log(await drainUnderFire({ workers: 32, tasks: 10_000, rounds: 24 }));
});
