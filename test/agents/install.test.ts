import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { beforeEach, expect, test } from "vitest";
import { onPath } from "../../packages/base/system/paths.ts";
import { worldForTest } from "../support/lifetime.ts";
import { BUS, ROOT, succeed, type World } from "../support/world.ts";
import { payloadsOf } from "./agent.ts";
import { DOES_HARM, MUST_NOT_PASS } from "./commands.ts";

let world: World;
beforeEach(() => {
  world = worldForTest();
  Object.assign(world.env, world.machine().env, { BUS_THREAD: "me" });
});

const bus = (...args: string[]) => succeed(world.run(args));
const read = (name: string) => readFileSync(join(world.dir, name), "utf8");
const exists = (name: string) => existsSync(join(world.dir, name));
const doctor = async (name: string) =>
  (await world.run(["doctor", "--json"])).json.checks.filter(
    (check: { name: string }) => check.name === name,
  );

test("the user's settings are kept to the byte, through a link, a second install and an uninstall", async () => {
  const theirs = {
    model: "x",
    hooks: { Stop: [{ hooks: [{ type: "command", command: "say done" }] }] },
    z: 1,
  };
  const original = `\uFEFF${JSON.stringify(theirs, null, "\t")}\n`.replaceAll("\n", "\r\n");
  const real = world.file("dotfiles/claude.json", original);
  chmodSync(real, 0o640);
  mkdirSync(join(world.dir, ".claude"));
  symlinkSync(real, join(world.dir, ".claude/settings.json"));

  expect((await bus("install", "claude", "--dry-run")).stdout).toMatch(
    /^would be changed: .*\nwould be created: /,
  );
  expect([read("dotfiles/claude.json"), exists(".claude/skills")]).toEqual([original, false]);
  await bus("install", "claude");
  const installed = JSON.parse(read("dotfiles/claude.json").slice(1));
  expect(installed.hooks.Stop).toEqual([theirs.hooks.Stop[0], expect.anything()]);
  expect(read(".claude/skills/bus/SKILL.md")).toMatch(/^---\nname: bus\n.*\nbus claim /s);
  expect((await bus("install", "claude", "--json")).json.files).toMatchObject(
    Array(6).fill({ change: "unchanged" }),
  );
  expect(await doctor("claude")).toMatchObject([{ level: "ok" }]);

  await bus("uninstall", "claude");
  expect([read("dotfiles/claude.json"), exists(".claude/skills/bus/SKILL.md")]).toEqual([
    original,
    false,
  ]);
  expect([
    lstatSync(join(world.dir, ".claude/settings.json")).isSymbolicLink(),
    statSync(real).mode & 0o777,
  ]).toEqual([true, 0o640]);
});

test("a link to settings that are empty, or not there yet, stays a link", async () => {
  mkdirSync(join(world.dir, ".claude"));
  symlinkSync("../dotfiles/claude.json", join(world.dir, ".claude/settings.json"));
  await bus("install", "claude");
  expect(read("dotfiles/claude.json")).toContain("hook claude");
  await bus("uninstall", "claude");
  expect([read(".claude/settings.json"), read("dotfiles/claude.json")]).toEqual(["{}\n", "{}\n"]);
});

test("settings that cannot be read, or a skill of the user's, stop it before it changes anything", async () => {
  world.file(".claude/settings.json", "{\n mine\n}");
  expect(await world.run(["install", "claude"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("settings.json is not JSON, at line 2"),
  });
  world.file(".codex/skills/bus/SKILL.md", "about buses");
  expect((await world.run(["install", "codex"])).stderr).toContain("SKILL.md is not ours");
  await bus("uninstall", "codex");
  expect([
    exists(".claude/skills"),
    exists(".codex/hooks.json"),
    read(".codex/skills/bus/SKILL.md"),
  ]).toEqual([false, false, "about buses"]);
});

const hooksOf = (name: string) => JSON.parse(read(name)).hooks;
const MERGE = "gh pr merge 7 -R acme/api";

/** Runs the guard that `settings` names, as the program would. */
function beforeTool(settings: string, call: string | object, env = {}, cwd = world.dir) {
  const tool = typeof call === "string" ? { tool_input: { command: call } } : call;
  const input = JSON.stringify({ ...payloadsOf("claude")["PreToolUse Bash"], cwd, ...tool });
  const [{ command }] = hooksOf(settings).PreToolUse[0].hooks;
  const options = { input, cwd, env: { ...world.env, ...env }, encoding: "utf8" } as const;
  const { status, stderr } = spawnSync("/bin/sh", ["-c", command], options);
  return `${status} ${stderr}`;
}

/** A directory for the PATH, with nothing but links to these. */
function pathWith(programs: Record<string, string>) {
  const directory = join(world.dir, crypto.randomUUID());
  mkdirSync(directory);
  for (const [name, target] of Object.entries(programs)) symlinkSync(target, join(directory, name));
  return directory;
}

function repoint(from: string, to: string) {
  world.file(".claude/hooks/bus.sh", read(".claude/hooks/bus.sh").replace(from, to));
}

test("once Node or bus has moved, the guard runs the one on the PATH", async () => {
  await bus("install", "claude");
  const stopped = /^2 bus: to merge this you need a claim/;
  repoint(process.execPath, "/gone/node");
  const node = process.execPath;
  expect(beforeTool(".claude/settings.json", MERGE, { PATH: pathWith({ node }) })).toMatch(stopped);
  repoint(BUS, "/gone/bus.cjs");
  const env = { PATH: pathWith({ node, bus: BUS }) };
  expect(beforeTool(".claude/settings.json", MERGE, env)).toMatch(stopped);
  await bus("claim", "pr:acme/api#7", "--reason", "merge");
  expect(beforeTool(".claude/settings.json", MERGE, env)).toBe("0 ");
});

test.each([
  ["Node is gone", () => repoint(process.execPath, "/gone/node")],
  ["bus is gone", () => repoint(BUS, "/gone/bus.cjs")],
  ["Node does not start", () => repoint(process.execPath, "/usr/bin/false")],
  ["our own script is gone", () => rmSync(join(world.dir, ".claude/hooks/bus.sh"))],
])("when %s, what may need a claim is refused, and the rest passes", async (_name, damage) => {
  await bus("install", "claude");
  damage();
  const guard = (call: string | object) => beforeTool(".claude/settings.json", call, { PATH: "" });
  const refused = /^2 .*the guard cannot run.* run: bus install claude\n$/s;
  const edit = { tool_name: "Edit", tool_input: { file_path: "/a", new_string: MERGE } };
  expect(guard(`echo "a" && ${MERGE}`)).toMatch(refused);
  expect(guard({ tool_name: "mcp__github__merge_pull_request" })).toMatch(refused);
  expect(guard({ tool_input: { command: "npm test", description: MERGE } })).toMatch(/^0 /);
  expect(guard("rm a")).toMatch(/^0 /);
  expect(guard(edit)).toMatch(/^0 /);

  await bus("claim", `path:${world.dir}/a`, "--reason", "edit");
  expect(guard(edit)).toMatch(refused);
  expect(guard("rm a")).toMatch(refused);
  expect(guard("npm install --global bb-plugin-bus")).toMatch(/^0 /);
  const { json } = await world.run(["doctor", "--json"], { PATH: "" });
  expect(json.checks).toContainEqual(
    expect.objectContaining({ level: "fail", fix: "bus install claude" }),
  );
});

test("without Node, whatever the guard would refuse is still refused", async () => {
  await bus("install", "claude");
  await bus("claim", `path:${world.dir}/a`, "--reason", "edit");
  repoint(process.execPath, "/usr/bin/false");
  const passes = (command: string) => beforeTool(".claude/settings.json", command)[0] !== "2";
  expect([...DOES_HARM, ...MUST_NOT_PASS].filter(passes)).toEqual([]);
});

test.each([
  ["claude", "repo/.claude/settings.json"],
  ["codex", "repo/.codex/hooks.json"],
])(
  "a project's hooks for %s name no path of this machine, and refuse without bus",
  async (program, settings) => {
    const repo = join(world.dir, "repo");
    execFileSync("git", ["init", "-q", repo]);
    const { json } = await succeed(
      world.run(["install", program, "--project", "--json"], {}, repo),
    );
    const written = json.files.map(({ file }) => readFileSync(file, "utf8")).join();
    for (const path of [world.dir, ROOT, process.execPath]) expect(written).not.toContain(path);
    const git = onPath("git")[0];
    const guard = (command: string, programs: object) =>
      beforeTool(settings, command, { PATH: pathWith({ git, ...programs }) }, repo);
    expect(guard(MERGE, { bus: BUS, node: process.execPath })).toMatch(
      /^2 bus: to merge [^\n]*\n$/,
    );
    expect(guard(MERGE, {})).toMatch(/^2 .*the guard cannot run/s);
    expect(guard("ls", {})).toMatch(/^0 /);
  },
);

test("Codex's rules let no command out of the sandbox, and ask before a claim is forced", async () => {
  await bus("install", "codex");
  const rules = read(".codex/rules/bus.rules");
  expect(rules).toContain('["bus","recv"], decision = "allow"');
  expect(rules).toContain('["bus","release","--force"], decision = "prompt"');
  expect(rules).toContain('["bus","thread","name","--force"], decision = "prompt"');
  expect(rules).not.toMatch(
    /\["bus"(?:\]|,"(?:hold|worker|call|join|connect|config|publish|stream|deadletter|task","(?:add|pause|schedule))")/,
  );
});

test("hooks of 0.1.0 are reported, and replaced where they stand", async () => {
  const old = { type: "command", command: `exec ${process.execPath} ${BUS} hook claude` };
  const theirs = { hooks: [{ type: "command", command: "say done" }] };
  const hooks = {
    PreToolUse: [{ matcher: "^(Bash|Write)$", hooks: [old] }, theirs],
    Stop: [{ hooks: [old, ...theirs.hooks] }],
  };
  world.file(".claude/settings.json", JSON.stringify({ hooks }));
  expect(await doctor("claude")).toMatchObject([
    { level: "warn", detail: expect.stringContaining("an earlier bus"), fix: "bus install claude" },
  ]);
  world.file(".claude/settings.json", JSON.stringify({ hooks }).replaceAll("/dist/", "/gone/"));
  expect(await doctor("claude")).toMatchObject([
    { level: "fail", detail: expect.stringContaining("would not stop a merge") },
  ]);
  await bus("install", "claude");
  expect(read(".claude/settings.json")).not.toContain("bus.cjs");
  expect(hooksOf(".claude/settings.json")).toMatchObject({
    PreToolUse: [{}, theirs],
    Stop: [theirs, {}],
  });
  expect(await doctor("claude")).toMatchObject([{ level: "ok" }]);
});

test.each([
  ["claude", ".claude/settings.json", '{"disableAllHooks":true}', "turns the hooks off"],
  ["claude", ".claude/settings.json", "{ // mine\n}", "not plain JSON"],
  ["codex", ".codex/hooks.json", "{ // mine\n}", "not plain JSON"],
  ["codex", ".codex/config.toml", "[features]\nhooks = false\n", "turns the hooks off"],
  ["codex", ".codex/config.toml", "", "until you trust them"],
])(
  "install and doctor both say that %s skips the hooks, with %s as %j",
  async (program, file, text, why) => {
    world.file(file, text);
    expect((await bus("install", program)).stdout).toMatch(
      new RegExp(`Nothing is guarded yet.*${why}`),
    );
    expect(await doctor(program)).toMatchObject([
      { level: "fail", detail: expect.stringContaining(why) },
    ]);
  },
);

test("an MCP server of Codex that runs bus is given the variables that choose the server", async () => {
  const original = `# mine
[mcp_servers.other]
command = "other"

[mcp_servers.bus] # ours
command = "bus"
args = ["mcp"]
`;
  const listing =
    '[mcp_servers."bus two"]\ncommand = "/bin/bus"\nargs = ["mcp"]\nenv_vars = ["A"]\n';
  world.file(".codex/config.toml", original + listing);
  expect(await doctor("mcp")).toMatchObject([{ level: "fail", fix: "bus install codex" }]);
  expect(await bus("install", "codex")).toMatchObject({
    stdout: expect.stringContaining("config.toml"),
  });
  expect(await doctor("mcp")).toEqual([]);
  const passed = expect.arrayContaining(["BUS_HOME", "XDG_STATE_HOME", "BUS_URL", "BUS_API_KEY"]);
  const servers = parse(read(".codex/config.toml")).mcp_servers;
  expect(servers).toMatchObject({ bus: { env_vars: passed }, "bus two": { env_vars: passed } });
  expect([servers.other.env_vars, servers["bus two"].env_vars.at(-1)]).toEqual([undefined, "A"]);
  await bus("uninstall", "codex");
  expect(read(".codex/config.toml").slice(0, original.length)).toBe(original);

  world.file(".codex/config.toml", 'mcp_servers.bus = { command = "bus", args = ["mcp"] }\n');
  expect((await world.run(["install", "codex"])).stderr).toContain(
    "to the env_vars of the MCP server bus",
  );
});
