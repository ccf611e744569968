import { expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { succeed } from "../support/world.ts";
import { BbMachine, install, installInOldBb } from "./bb-machine.ts";
import { ask, bbThread, expectTwoServerStory } from "./support.ts";

// Whatever a local server imports, bb bundles from source. This fails for a top-level await, a file
// from dist/, or a CommonJS-only dependency that is needed to start.

const world = worldForFile();

test("bundled as ESM, it plays the story with a standalone server", () =>
  expectTwoServerStory(world, new BbMachine(world)));

test("loaded from its source by bb 0.39, with no SQLite but its own, it plays the story", () =>
  expectTwoServerStory(world, new BbMachine(world, undefined, installInOldBb(world, "path"))));

test("bundled as CommonJS, it delivers, and serves HTTP", async () => {
  const machine = new BbMachine(world, undefined, install(world, "cjs-via-esm"));
  const [a, b] = await Promise.all([bbThread(machine), bbThread(machine)]);
  await succeed(a.run(...ask(b.id)));
  await expect.poll(b.heard).toEqual(["#1"]);
  const { listen } = (await machine.bus("config", "set", "listen", "0", "--json")).json;
  expect((await fetch(`http://${listen}/health`)).status).toBe(200);
});
