import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { COMMAND_SECTIONS } from "../packages/interfaces/cli/commands.ts";
import { mayBeOwn } from "../packages/interfaces/cli/own-verbs.ts";
import { worldForTest } from "./support/lifetime.ts";
import { freePort } from "./support/ports.ts";
import { finished, ROOT } from "./support/world.ts";

// Each part may import only those above it.
const PARTS = [
  "packages/base/core",
  "packages/base/core/resources",
  "packages/base/core/messages",
  "packages/base/core/claims",
  "packages/base/core/history",
  "packages/base/core/board",
  "packages/base/core/attention",
  "packages/base/system",
  "packages/base/sqlite",
  "packages/base/protocol",
  "packages/base/board",
  "local-server/store",
  "local-server/files",
  "local-server/base",
  "local-server/messages",
  "local-server/events",
  "local-server/link",
  "local-server/claims",
  "local-server/shared-claims",
  "local-server/peers",
  "local-server/crossed-mail",
  "local-server/roles",
  "local-server/history",
  "local-server/claim-verbs",
  "local-server/board",
  "local-server/collisions",
  "local-server/agents",
  "local-server/api",
  "local-server/attention",
  "local-server/webhooks",
  "local-server/prune",
  "local-server/backup",
  "local-server",
  "relay/state",
  "relay/journal",
  "relay/auth",
  "relay/boards",
  "relay/history",
  "relay/term",
  "relay/link",
  "relay/nats-server",
  "relay/nats",
  "relay/admin",
  "relay/backup",
  "relay",
  "packages/interfaces/client",
  "packages/interfaces/cli",
  "packages/interfaces/guard",
  "packages/interfaces/gate",
  "packages/interfaces/hooks",
  "packages/interfaces/hold",
  "packages/interfaces/http",
  "packages/interfaces/tools",
  "packages/interfaces/mcp",
  "packages/interfaces/dashboard",
  "packages/interfaces/home",
  "packages/interfaces/embedded",
  "packages/interfaces/bb-plugin",
  "packages/interfaces/executable",
];

const read = (file: string) => readFileSync(join(ROOT, file), "utf8");
const topOf = (file: string) => file.split("/")[0];
const partOf = (file: string) =>
  PARTS.filter((part) => file.startsWith(`${part}/`)).sort((a, b) => b.length - a.length)[0];

const sources = ["packages", "local-server", "relay"]
  .flatMap((top) =>
    readdirSync(join(ROOT, top), { recursive: true }).map((name) => `${top}/${name}`),
  )
  .filter((file) => /\.tsx?$/.test(file) && !file.endsWith(".test.ts"));

// Imports of types count too.
const imports = sources.flatMap((file) =>
  [...read(file).matchAll(/(from |^import |import\()"([^"]+)"/gm)].map(([, how, name]) => ({
    file,
    name,
    isLazy: how === "import(",
    target: /^\..*\.tsx?$/.test(name) ? join(dirname(file), name) : "",
  })),
);
const acrossParts = imports.filter(({ file, target }) => target && partOf(target) !== partOf(file));

test("every file belongs to a part, and every folder of a server is one", () => {
  expect(sources.filter((file) => !partOf(file))).toEqual([]);
  const loose = sources.filter((file) => partOf(file) === topOf(file));
  expect(loose.filter((file) => dirname(file) !== topOf(file))).toEqual([]);
});

test("imports between parts point one way, and neither server knows the other", () => {
  const rank = (file: string) => PARTS.indexOf(partOf(file));
  expect(acrossParts.length).toBeGreaterThan(100);
  expect(acrossParts.filter(({ file, target }) => rank(target) > rank(file))).toEqual([]);
  const ofRelay = acrossParts.filter(({ file }) => topOf(file) === "relay");
  expect(ofRelay.filter(({ target }) => topOf(target) === "local-server")).toEqual([]);
});

test("a part is reached through its entry file, and a server through its own", () => {
  const entryFor = (file: string, target: string) => {
    const isIntoServer = topOf(target) !== "packages" && topOf(target) !== topOf(file);
    return `${isIntoServer ? topOf(target) : partOf(target)}/index.ts`;
  };
  // A lazy import is there to load less, so it may name the one file that it needs.
  const eager = acrossParts.filter(({ isLazy }) => !isLazy);
  expect(eager.filter(({ file, target }) => target !== entryFor(file, target))).toEqual([]);
});

test("no files import each other in a circle", () => {
  const cleared = new Set<string>();
  const visit = (file: string, path: string[]) => {
    expect(path, `${[...path, file].join(" > ")}`).not.toContain(file);
    if (cleared.has(file)) return;
    for (const { target } of imports.filter((each) => each.file === file && each.target)) {
      visit(target, [...path, file]);
    }
    cleared.add(file);
  };
  for (const file of sources) visit(file, []);
});

test("no name stands for two exported types", () => {
  const names = sources.flatMap((file) =>
    [...read(file).matchAll(/^export (?:abstract )?(?:class|interface|type) (\w+)/gm)].map(
      ([, name]) => name,
    ),
  );
  expect(names.length).toBeGreaterThan(100);
  expect(names.filter((name, at) => names.indexOf(name) !== at)).toEqual([]);
});

test("core does no I/O and reads no clock", () => {
  const isCore = (file: string) => file.startsWith("packages/base/core/");
  expect(imports.filter(({ file, name }) => isCore(file) && name.startsWith("node:"))).toEqual([]);
  const impure = /Date\.now|new Date\(\)|Math\.random|performance\.|setTimeout|process\./;
  expect(sources.filter((file) => isCore(file) && impure.test(read(file)))).toEqual([]);
});

test("one file loads SQLite's driver, which would crash Node 20 from anywhere else", () => {
  const loaders = imports.filter(({ name }) => name === "better-sqlite3").map(({ file }) => file);
  expect([...new Set(loaders)]).toEqual(["packages/base/sqlite/sqlite.ts"]);
});

test("the client loads no library, and its types need none but zod", () => {
  const librariesOf = (entry: string, pattern: RegExp, spell = (name: string) => name) => {
    const [files, libraries] = [new Set([entry]), new Set<string>()];
    for (const file of files) {
      for (const [, name] of read(file).matchAll(pattern)) {
        if (name.startsWith(".")) files.add(join(dirname(file), spell(name)));
        else if (!name.startsWith("node:")) libraries.add(name.split("/")[0]);
      }
      // The bundler names each file that it took in.
      for (const [, name] of read(file).matchAll(/^\/\/ .*node_modules\/([^/]+)/gm))
        libraries.add(name);
    }
    return [...libraries];
  };
  expect(librariesOf("dist/index.js", /^(?:import|.* from) "(.+)";$/gm)).toEqual([]);
  expect(librariesOf("dist/embedded.js", /^(?:import|.* from) "(.+)";$/gm)).toContain("zod");
  const { exports } = JSON.parse(read("package.json"));
  const asDeclaration = (name: string) => name.replace(/ts$/, "d.ts");
  for (const { types } of [exports["."], exports["./embedded"]]) {
    expect(librariesOf(types, /(?:from |import\()"([^"]+)"/g, asDeclaration)).toEqual(["zod"]);
  }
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
