import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { onPath } from "../../../packages/base/system/paths.ts";

// `npm run test:agents`: fetches Claude Code and Codex, then runs the tests where only loopback exists.
// With RECORD_PAYLOADS=1 they also rewrite test/agents/payloads/.

const CLAUDE = process.env.CLAUDE_VERSION ?? "2.1.358";
const CODEX = process.env.CODEX_VERSION ?? "0.177.4";

const missing = ["tmux", "unshare", "ip"].filter((name) => onPath(name).length === 0);
if (missing.length > 0) {
  console.error(
    `This needs Linux with ${missing.join(", ")}: apt-get install tmux util-linux iproute2`,
  );
  process.exit(1);
}

const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
const prefix = join(cache, "bus", "agents", `claude-${CLAUDE}-codex-${CODEX}`);
const bin = join(prefix, "bin");
if (!existsSync(bin)) {
  const packages = [`@anthropic-ai/claude-code@${CLAUDE}`, `@openai/codex@${CODEX}`];
  const flags = ["--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund"];
  execFileSync("npm", ["install", ...flags, ...packages], { stdio: "inherit" });
  mkdirSync(bin);
  const modules = join(prefix, "node_modules");
  symlinkSync(
    join(modules, `@anthropic-ai/claude-code-linux-${process.arch}/claude`),
    join(bin, "claude"),
  );
  symlinkSync(join(modules, "@openai/codex/bin/codex.js"), join(bin, "codex"));
}

// In a pid namespace of their own, the daemons that Codex leaves behind end with the run.
const apart = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
if (process.getuid?.() !== 0) apart.push("--map-root-user");
const vitest = ["node_modules/.bin/vitest", "run", "--config", "test/agents/real/vitest.config.ts"];
const { status } = spawnSync(
  "unshare",
  [
    ...apart,
    "sh",
    "-c",
    'ip link set lo up && "$@"; exit $?',
    "sh",
    ...vitest,
    ...process.argv.slice(2),
  ],
  { stdio: "inherit", env: { ...process.env, AGENTS_BIN: bin } },
);
process.exit(status ?? 1);
