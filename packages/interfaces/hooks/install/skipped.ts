import { basename, join } from "node:path";
import { attempt } from "../../../base/core/index.ts";
import type { AgentProgram } from "../../../base/protocol/index.ts";
import { commonDirectory, git } from "../git.ts";
import { homeOf } from "./agent-files.ts";
import { isTrusted, readCodexConfig } from "./codex-config.ts";
import { readIfThere } from "./edit.ts";
import { installedHooks } from "./hook-settings.ts";

interface Skipped {
  why: string;
  fix: string;
}

const MANAGED_SETTINGS =
  process.platform === "darwin"
    ? "/Library/Application Support/ClaudeCode/managed-settings.json"
    : "/etc/claude-code/managed-settings.json";

/** Why a program, started here, would not run our hooks in `file`. Neither says so itself. */
export function whySkipped(program: AgentProgram, file: string): Skipped | undefined {
  const root = attempt(() => git("rev-parse", "--show-toplevel")) ?? process.cwd();
  return program === "claude" ? byClaude(file, root) : byCodex(file, root);
}

/** Undefined for a file that Claude Code cannot read. */
function claudeSettings(file: string): Record<string, unknown> | undefined {
  return attempt(() => ({ ...JSON.parse(readIfThere(file)?.replace(/^\uFEFF/, "") ?? "") }));
}

function byClaude(file: string, root: string): Skipped | undefined {
  if (!claudeSettings(file)) {
    return {
      why: `Claude Code skips all of ${file}, which is not plain JSON`,
      fix: "take out its comments and trailing commas",
    };
  }
  const switches = [
    [join(homeOf("claude"), "settings.json"), "disableAllHooks"],
    [join(root, ".claude/settings.json"), "disableAllHooks"],
    [join(root, ".claude/settings.local.json"), "disableAllHooks"],
    [MANAGED_SETTINGS, "disableAllHooks"],
    [MANAGED_SETTINGS, "allowManagedHooksOnly"],
  ] as const;
  const on = switches.find(([settings, name]) => claudeSettings(settings)?.[name] === true);
  return on && { why: `${on[0]} turns the hooks off`, fix: `take ${on[1]} out of it` };
}

function byCodex(file: string, root: string): Skipped | undefined {
  const text = readIfThere(file) ?? "";
  if (!attempt((): unknown => JSON.parse(text))) {
    return {
      why: `Codex skips all of ${file}, which is not plain JSON`,
      fix: "take out its comments, trailing commas and byte order mark",
    };
  }
  const own = join(homeOf("codex"), "config.toml");
  const configs = [own, join(root, ".codex/config.toml")];
  const off = configs.find((one) => readCodexConfig(one).features?.hooks === false);
  if (off) return { why: `${off} turns the hooks off`, fix: "take hooks = false out of it" };
  const config = readCodexConfig(own);
  // In a linked worktree, Codex reads a project's hooks from the main checkout.
  const common = attempt(commonDirectory) ?? "";
  const isProjects = file === join(root, ".codex/hooks.json") && basename(common) === ".git";
  const read = isProjects ? join(common, "../.codex/hooks.json") : file;
  return installedHooks(text, file).every((hook) => isTrusted(config, read, hook))
    ? undefined
    : { why: `Codex skips the hooks in ${read} until you trust them`, fix: "run /hooks in Codex" };
}
