import { once } from "node:events";
import { join } from "node:path";
import { expect, test } from "vitest";
import { HomeConnection } from "../packages/interfaces/client/home-connection.ts";
import { worldForFile } from "./support/lifetime.ts";
import { freePort } from "./support/ports.ts";
import { expectStory, startScript } from "./support/story.ts";
import { succeed } from "./support/world.ts";

const world = worldForFile();

test("the demo plays the story between two local servers", () => expectStory(world));

test("npm start connects this machine, says what to type, and stops at Ctrl-C, twice over", async () => {
  const port = await freePort();
  const bus = (...args: string[]) => succeed(world.run(args, { BUS_THREAD: "thr_a" }));
  for (const first of [true, false]) {
    const child = await startScript(world, "start", ["--listen", `127.0.0.1:${port}`]);
    const closed = once(child, "close");
    let printed = "";
    child.stdout.on("data", (text) => {
      printed += text;
    });
    try {
      await expect.poll(() => printed).toContain("bus connect INVITE");
      if (first) await bus("join", "--description", "reviews");
      if (first) await bus("claim", "pr:acme/api#27", "--shared", "--reason", "merge");
      expect((await bus("lease", "pr:acme/api#27", "--shared")).json.held).toBe(true);
    } finally {
      process.kill(-Number(child.pid), "SIGINT");
    }
    expect(await closed).toEqual([0, null]);
    expect(await HomeConnection.open(join(world.dir, ".local/state/bus"))).toBeUndefined();
    await expect(fetch(`http://127.0.0.1:${port}/health`)).rejects.toThrow();
  }
});
