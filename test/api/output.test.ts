import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { worldForFile } from "../support/lifetime.ts";
import { finished } from "../support/world.ts";
import { clientOf } from "./support.ts";

const world = worldForFile();
const machine = world.machine();

/** Runs `script`, in which `"$@"` is the `bus` command. */
const inShell = (script: string, args: string[], env = {}) =>
  finished(world.spawn(args, { ...machine.env, ...env }, world.dir, ["sh", "-c", script, "sh"]));

test("a long answer reaches a slow reader whole, also through a pipe that does not block", async () => {
  const { stdout } = await machine.bus("schema");
  expect(stdout.length).toBeGreaterThan(65_536);
  const unblock = world.file("unblock.cjs", "process.stdout");
  for (const env of [{}, { NODE_OPTIONS: `--require ${unblock}` }]) {
    const slowly = await inShell('"$@" | { sleep 0.5; cat; }', ["schema"], env);
    expect(slowly).toEqual({ code: 0, stdout, stderr: "" });
  }
});

test("a reader that has had enough is no fault", async () => {
  const ran = await inShell('{ "$@"; echo "exit $?" >&2; } | head -c 1', ["schema"]);
  expect(ran.stderr).toBe("exit 0\n");
});

test.each(["1< /dev/null", "1< read-only", ...(existsSync("/dev/full") ? ["> /dev/full"] : [])])(
  "messages that cannot be written, with %s, are a failure and come again",
  async (redirection) => {
    world.file("read-only");
    await (await clientOf(machine, "reader")).call("note", { to: "reader", body: "kept" });
    const failed = await inShell(`"$@" ${redirection}`, ["recv"], { BUS_THREAD: "reader" });
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining("cannot write") });
    expect((await machine.as("reader")("recv", "--wait", "30s")).stdout).toContain("> kept");
  },
);
