import { execFileSync, spawnSync } from "node:child_process";
import {
  chmodSync,
  copyFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFailed } from "vitest";
import { BUS, ROOT, World } from "../../support/world.ts";
import { scriptedModel } from "./model.ts";

export type Program = "claude" | "codex";

const RECORDED = [
  "SessionStart",
  "UserPromptSubmit",
  "PreToolUse",
  "PostToolUse",
  "Stop",
  "SessionEnd",
];

/** As `codex mcp add` writes it, but Codex does not start without it. */
const MCP_ENTRY = '[mcp_servers.bus]\ncommand = "bus"\nargs = ["mcp"]\nrequired = true\n';

/** A user's machine, with nothing of ours but `bus install`, and a model on loopback. */
export async function openDesk(program: Program) {
  expect(Object.keys(networkInterfaces()), "run this with: npm run test:agents").toEqual(["lo"]);
  const world = new World();
  const model = await scriptedModel();
  const machine = world.machine();
  const [repo, bin, tmp, payloads] = ["repo", "bin", "tmp", "payloads"].map((name) => {
    mkdirSync(join(world.dir, name));
    return join(world.dir, name);
  });
  execFileSync("git", ["init", "-q", repo]);
  symlinkSync(BUS, join(bin, "bus"));
  // As a package manager keeps it: under its version, behind a link.
  let node = world.file("versions/1/node");
  copyFileSync(process.execPath, node);
  symlinkSync(node, join(bin, "node"));
  function linkNode(target = node) {
    rmSync(join(bin, "node"));
    symlinkSync(target, join(bin, "node"));
  }
  function upgradeNode() {
    const upgraded = world.file("versions/2/node");
    renameSync(node, upgraded);
    node = upgraded;
    linkNode();
  }
  chmodSync(world.file("bin/gh", `#!/bin/sh\necho "$@" >> ${repo}/gh.log\n`), 0o755);
  Object.assign(world.env, machine.env, {
    PATH: [bin, process.env.AGENTS_BIN, "/usr/bin", "/bin"].join(":"),
    LANG: "C.UTF-8",
    TMPDIR: tmp,
    XDG_RUNTIME_DIR: tmp,
    DUMMY_KEY: "dummy",
    ANTHROPIC_API_KEY: "dummy",
    ANTHROPIC_BASE_URL: model.url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  });

  // Codex runs commands in a login shell, whose PATH starts afresh.
  world.file(".profile", `export PATH=${world.env.PATH}\n`);
  // The user's own hooks, which `bus install` must keep.
  const recorder = [{ hooks: [{ type: "command", command: `cat > ${payloads}/$(date +%s%N)` }] }];
  const hooks = Object.fromEntries(RECORDED.map((event) => [event, recorder]));
  const allow = ["bus ack", "bus claim", "bus thread", "gh", "sleep"].map(
    (one) => `Bash(${one} *)`,
  );
  world.file(".claude/settings.json", JSON.stringify({ hooks, permissions: { allow } }));
  world.file(".codex/hooks.json", JSON.stringify({ hooks }));
  world.file(
    ".claude.json",
    JSON.stringify({
      hasCompletedOnboarding: true,
      customApiKeyResponses: { approved: ["dummy"], rejected: [] },
      projects: { [repo]: { hasTrustDialogAccepted: true } },
    }),
  );
  world.file(
    ".codex/config.toml",
    `model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "${model.url}/v1"
wire_api = "responses"
env_key = "DUMMY_KEY"
[projects."${repo}"]
trust_level = "trusted"
${program === "codex" ? MCP_ENTRY : ""}`,
  );
  execFileSync(node, [BUS, "install", program], { env: world.env });

  const tmux = (...args: string[]) =>
    execFileSync("tmux", ["-S", join(tmp, "tmux"), "-f", "/dev/null", ...args], {
      cwd: repo,
      env: world.env,
      encoding: "utf8",
    });
  tmux("new", "-d", "-s", "first");
  // A program that is hung up on still runs its hooks, and Codex's daemon outlives it.
  world.onClose(async () => {
    const panes = tmux("list-panes", "-a", "-F", "#{pane_pid}").trim().split("\n");
    for (const pid of panes) process.kill(-Number(pid), "SIGKILL");
    if (program === "codex") {
      spawnSync("codex", ["app-server", "daemon", "stop"], { env: world.env, timeout: 30_000 });
    }
    await sleep(1_000);
  });
  world.onClose(model.close);

  let terminals = 0;
  /** Starts the program in a terminal, and returns once it takes a prompt. */
  async function terminal(command: string) {
    const name = `t${++terminals}`;
    tmux("new", "-d", "-s", name, "-x", "160", "-y", "50", `${command}; sleep 600`);
    const screen = () => tmux("capture-pane", "-p", "-t", name);
    const press = (key: string) => tmux("send-keys", "-t", name, key);
    const show = () =>
      onTestFailed(() => console.log(screen().trimEnd(), model.heard.at(-1)?.slice(-4)));
    show();
    if (program === "codex" && terminals === 1) {
      await expect.poll(screen).toContain("Trust all");
      // It ignores keys for a moment after it asks.
      await sleep(1_000);
      press("2");
      await expect.poll(screen).toMatch(/› 2\. Trust all/);
      press("Enter");
      await expect.poll(screen).not.toContain("Trust all");
    }
    await expect.poll(screen).toMatch(/accept edits on|\? for shortcuts/);
    async function type(text: string) {
      tmux("send-keys", "-t", name, "-l", text);
      await expect.poll(screen).toContain(text.slice(0, 40));
      // Keys that come at once are taken for a paste.
      await sleep(700);
      press("Enter");
    }
    return { screen, press, type, show };
  }

  /** Keeps the first payload of each kind, as if from a user's home. */
  function savePayloads() {
    const kinds: Record<string, unknown> = {};
    for (const file of readdirSync(payloads).sort()) {
      const text = readFileSync(join(payloads, file), "utf8");
      const folder = world.dir.replaceAll("/", "-");
      const payload = JSON.parse(
        text.replaceAll(world.dir, "/home/user").replaceAll(folder, "-home-user"),
      );
      const detail = payload.tool_name ?? payload.source ?? payload.reason ?? [];
      kinds[[payload.hook_event_name, detail].flat().join(" ")] ??= payload;
    }
    writeFileSync(
      join(ROOT, `test/agents/payloads/${program}.json`),
      `${JSON.stringify(kinds, null, 2)}\n`,
    );
  }

  return { world, machine, model, repo, terminal, savePayloads, upgradeNode, linkNode };
}
