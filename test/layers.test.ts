import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { COMMAND_SECTIONS } from "../packages/interfaces/cli/commands.ts";
import { mayBeOwn } from "../packages/interfaces/cli/own-verbs.ts";
import { worldForTest } from "./support/lifetime.ts";
import { freePort } from "./support/ports.ts";
import { finished, ROOT } from "./support/world.ts";

// A part may import only from the rows above its own. Any other folder of packages/ is an adapter.
const LAYERS = [
  ["core"],
  ["system"],
  ["protocol"],
  ["client"],
  ["local-server", "relay"],
  ["cli"],
  [],
  ["executable"],
];
const ADAPTERS = LAYERS.length - 2;

const partOf = (path: string) => path.replace(/^packages\/\w+\//, "").split("/")[0];
const layerOf = (part: string) => {
  const layer = LAYERS.findIndex((parts) => parts.includes(part));
  return layer < 0 ? ADAPTERS : layer;
};

const imports = ["packages", "local-server", "relay"]
  .flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name}`),
  )
  .filter((file) => file.endsWith(".ts") && !file.endsWith(".test.ts"))
  .flatMap((file) =>
    [...readFileSync(join(ROOT, file), "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)].map(
      ([, name]) => ({
        file,
        name,
        target: name.startsWith(".") ? relative(ROOT, join(ROOT, dirname(file), name)) : undefined,
      }),
    ),
  );

test("imports point one way, toward core", () => {
  const uses = new Set<string>();
  const wrong = imports.filter(({ file, target }) => {
    if (!target || partOf(target) === partOf(file)) return false;
    const [from, to] = [partOf(file), partOf(target)];
    uses.add(`${from} ${to}`);
    // One adapter may build on another, but never both ways.
    if (layerOf(from) === ADAPTERS && layerOf(to) === ADAPTERS) return uses.has(`${to} ${from}`);
    return layerOf(to) >= layerOf(from);
  });
  expect(imports.length).toBeGreaterThan(100);
  expect(wrong).toEqual([]);
});

test("core does no I/O and reads no clock", () => {
  const core = imports.filter(({ file }) => partOf(file) === "core");
  expect(core.filter(({ name }) => name.startsWith("node:"))).toEqual([]);
  const sources = [...new Set(core.map(({ file }) => file))];
  const impure = /Date\.now|new Date\(\)|Math\.random|setTimeout|process\./;
  expect(sources.filter((file) => impure.test(readFileSync(join(ROOT, file), "utf8")))).toEqual([]);
});

test("one file loads SQLite's driver, which would crash Node 20 from anywhere else", () => {
  const loaders = imports.filter(({ name }) => name === "better-sqlite3").map(({ file }) => file);
  expect([...new Set(loaders)]).toEqual(["packages/base/system/sqlite.ts"]);
});

test("the executable loads no library", () => {
  const required = [
    ...readFileSync(join(ROOT, "dist/bus.cjs"), "utf8").matchAll(/require\("([^"]+)"\)/g),
  ];
  expect(required.length).toBeGreaterThan(0);
  expect(required.map(([, name]) => name).filter((name) => !name.startsWith("node:"))).toEqual([]);
});

test.each([
  [["--help"], {}],
  [["hold", "lock:a", "--reason", "test", "--", "true"], {}],
  [["hook", "claude"], {}],
  [["status"], { BUS_URL: `http://127.0.0.1:${await freePort()}`, BUS_API_KEY: "key" }],
])("nor does it for %j", async (args, env) => {
  const world = worldForTest();
  const machine = world.machine();
  await machine.bus("status");
  const listing = "process.on('exit', () => console.error(Object.keys(require.cache).join()))";
  const listed = { NODE_OPTIONS: `--require ${world.file("list.cjs", listing)}` };
  const child = world.spawn(args, { ...machine.env, ...env, ...listed });
  const tool_input = { command: "bus claim pr:7 --reason r && gh pr merge 7 -R o/r" };
  const payload = { session_id: "s", hook_event_name: "PreToolUse", tool_name: "Bash", tool_input };
  child.stdin.on("error", () => {}).end(JSON.stringify(payload));
  const { stderr } = await finished(child);
  expect(stderr).toMatch(/dist\/(?:main|guard)\.cjs/);
  expect(stderr).not.toContain("node_modules");
});

test("the executable knows every command that it must run itself", () => {
  const commands = Object.values(COMMAND_SECTIONS).flatMap(Object.keys);
  expect(commands.filter((name) => !mayBeOwn(name.split(".")))).toEqual([]);
});
