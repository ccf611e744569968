import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { embed } from "../../packages/interfaces/embedded/index.ts";
import { worldForTest } from "../support/lifetime.ts";
import { freePort } from "../support/ports.ts";
import { kill } from "../support/processes.ts";
import { EMBEDDING_PROGRAM, runTyped } from "../support/typed.ts";
import { type Machine, ROOT, succeed } from "../support/world.ts";
import { clientOf } from "./support.ts";

async function embedIn({ home, world }: Machine, options = {}) {
  const bus = await embed({ home, thread: "app", ...options });
  world.onClose(() => bus.close());
  return bus;
}

const CLAIM = { resource: "lock:a", reason: "r" };

test("a project with only what the package ships and depends on has its types, and ends", async () => {
  const world = worldForTest();
  const modules = join(world.dir, "app/node_modules");
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const name of ["package.json", ...manifest.files]) {
    cpSync(join(ROOT, name), join(modules, manifest.name, name), { recursive: true });
  }
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
    mkdirSync(dirname(join(modules, name)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), join(modules, name));
  }
  expect(await runTyped(world.file("app/main.mts", EMBEDDING_PROGRAM))).toBe("AG-2 true\n");
  expect(existsSync(join(world.dir, "app/state/server.log"))).toBe(false);
});

test("`bus` beside the program calls it, and can neither stop nor replace it", async () => {
  const machine = worldForTest().machine();
  const bus = await embedIn(machine);
  await bus.call("claim", CLAIM);
  expect((await machine.as("b")("claim", "lock:a", "--reason", "r")).stdout).toMatch(/^busy .*app/);
  expect((await machine.bus("server", "stop")).stderr).toContain(`itself (pid ${process.pid})`);
  expect((await machine.bus("server", "run")).stderr).toContain("already running");
  // These tests run from source, which counts as older than that `bus`.
  expect(await machine.pid()).toBe(process.pid);
  await succeed(machine.bus("server", "backup", join(machine.world.dir, "backup.db")));
});

test("it takes the home from a daemon on demand, and hands it on at close, under a waiting caller", async () => {
  const machine = worldForTest().machine();
  const reader = await clientOf(machine, "reader");
  const { claim } = await reader.call("claim", CLAIM);
  const first = reader.call("recv", { wait: "1m" });
  const bus = await embedIn(machine);
  expect((await bus.call("status")).pid).toBe(process.pid);
  await bus.call("note", { to: "reader", body: "1" });
  expect(await first).toMatchObject([{ body: "1" }]);

  const second = reader.call("recv", { wait: "1m" });
  const own = bus.call("recv", { wait: "1m" }).catch((error) => error);
  await Promise.all([bus.close(), bus.close()]);
  expect(bus.signal.aborted).toBe(true);
  expect((await own).message).toContain("closed");
  await reader.as("b").call("note", { to: "reader", body: "2" });
  expect(await second).toMatchObject([{ body: "2" }]);
  expect(await machine.pid()).not.toBe(process.pid);
  expect((await reader.call("lease", { resource: "lock:a" })).claim.token).toBe(claim.token);
});

test("it leaves the home to a server that somebody started, and to another program", async () => {
  const world = worldForTest();
  const machine = world.machine();
  const server = world.spawn(["server", "run"], machine.env);
  await once(server.stdout, "data");
  await expect(embedIn(machine)).rejects.toMatchObject({ code: "conflict" });
  expect(await machine.pid()).toBe(server.pid);
  await machine.stop();

  const both = await Promise.allSettled([embedIn(machine), embedIn(machine)]);
  expect(both.map(({ reason }) => reason?.code).sort()).toEqual(["conflict", undefined]);
  // The one that was refused has not dropped the process's lock.
  expect((await machine.bus("server", "run")).stderr).toContain("already running");
});

test("closing a client from `as` ends the server too, and the home can be served again", async () => {
  const machine = worldForTest().machine();
  const bus = await embedIn(machine);
  await bus.call("claim", CLAIM);
  bus.as("b").close();
  const again = await embedIn(machine, { thread: "b" });
  expect((await again.call("claim", CLAIM)).result).toBe("busy");
  await expect(bus.call("claims")).rejects.toThrow("closed");
});

test("what a killed program was answered is there for the next server", async () => {
  const machine = worldForTest().machine();
  const script = `const { embed } = await import("bb-plugin-bus/embedded");
    const bus = await embed({ home: process.argv[1], thread: "app" });
    console.log((await bus.call("claim", ${JSON.stringify(CLAIM)})).result);`;
  const args = ["--input-type=module", "-e", script, machine.home];
  const program = spawn(process.execPath, args, { cwd: ROOT });
  machine.world.onClose(() => program.kill("SIGKILL"));
  await once(program.stdout, "data");
  await kill(program.pid);
  expect((await (await embedIn(machine)).as("b").call("claim", CLAIM)).result).toBe("busy");
});

test("when its home is deleted it says so, and moves to no other server", async () => {
  const machine = worldForTest().machine();
  const warnings = [];
  const warn = (_facts, message) => warnings.push(message);
  const bus = await embedIn(machine, { log: { info() {}, warn, error: warn } });
  await bus.call("claim", CLAIM);
  rmSync(machine.home, { recursive: true });
  await expect(bus.call("claims")).rejects.toThrow(/no longer serves .* was deleted/);
  expect(bus.signal.reason.message).toContain("was deleted");
  expect(warnings).toContain("stopping: a file was deleted");
  await succeed(machine.bus("status"));
  await expect(bus.call("claims")).rejects.toThrow("was deleted");
});

test("its relay and its HTTP API work, and end with it", async () => {
  const world = worldForTest();
  const [relay, machine] = [await world.relay(), world.machine("near")];
  const bus = await embedIn(machine);
  await machine.connect(relay);
  await bus.call("claim", { resource: "pr:acme/api#1", reason: "r" });
  const far = await world.machine("far").connect(relay);
  const refused = await far.as("b")("claim", "pr:acme/api#1", "--reason", "r");
  expect(refused.stdout).toMatch(/^busy .*app@near/);
  const { listen } = await bus.call("config.set", { key: "listen", value: `${await freePort()}` });
  const post = () => fetch(`http://${listen}/api/commands`, { method: "POST", body: "{}" });
  expect((await post()).status).toBe(401);
  await bus.close();
  await expect(post()).rejects.toThrow();
});
