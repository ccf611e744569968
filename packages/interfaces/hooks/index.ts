export { git } from "./git.ts";
export { runHook } from "./hook.ts";
export { agentAdditions, homeOf } from "./install/agent-files.ts";
export { withheldVariables } from "./install/codex-config.ts";
export { type Addition, apply, type PlannedEdit, plan, readIfThere } from "./install/edit.ts";
export { COMMIT_HOOKS, gitAdditions, guardFile, hooksDirectory } from "./install/git-hooks.ts";
export { type InstalledHook, installedHooks } from "./install/hook-settings.ts";
export { PROBE } from "./install/scripts.ts";
export { whySkipped } from "./install/skipped.ts";
