import { afterAll, onTestFinished } from "vitest";
import { World } from "./world.ts";

/** One world for a test file. Its tests keep apart by using threads and resources of their own. */
export function worldForFile() {
  const world = new World();
  afterAll(() => world.close());
  return world;
}

/** A concurrent test passes the `onTestFinished` of its own context. */
export function worldForTest(whenFinished = onTestFinished) {
  const world = new World();
  whenFinished(() => world.close());
  return world;
}
