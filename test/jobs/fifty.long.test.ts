import { test } from "vitest";
import { worldForTest } from "../support/lifetime.ts";
import { expectTurns } from "./support.ts";

test("fifty jobs at once exclude each other, in turn", async () => {
  const world = worldForTest();
  await expectTurns(world, await world.relay(), 50);
});
