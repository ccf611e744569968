import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../packages/base/sqlite/sqlite.ts";
import { worldForTest } from "./support/lifetime.ts";
import { finished, succeed } from "./support/world.ts";

test("a server that cannot read its database exits, and says why", async () => {
  const world = worldForTest();
  const machine = world.machine();
  await succeed(machine.bus("status"));
  await machine.stop();
  openDatabase(join(machine.home, "bus.db")).exec("DROP TABLE meta").close();

  const server = world.spawn(["server", "run"], machine.env);
  onTestFinished(() => void server.kill("SIGKILL"));
  expect(await finished(server)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no such table: meta"),
  });
});
