import { existsSync } from "node:fs";
import { attempt } from "../../base/core/index.ts";
import type { AgentProgram } from "../../base/protocol/index.ts";
import { onPath } from "../../base/system/index.ts";
import { agentAdditions, homeOf, readIfThere } from "../hooks/index.ts";

const NAMES: [AgentProgram, string][] = [
  ["claude", "Claude Code"],
  ["codex", "Codex"],
];

/** A note for each agent on this machine that would merge without asking the bus. */
export function unhookedAgents(executable: string): string[] {
  return NAMES.flatMap(([program, name]) => {
    if (!existsSync(homeOf(program)) && onPath(program).length === 0) return [];
    const hasHooks = (project: boolean): boolean | undefined =>
      attempt(() => {
        const [{ file }] = agentAdditions(program, project, executable);
        return readIfThere(file)?.includes(` hook ${program}`);
      });
    if (hasHooks(false)) return [];
    const where = hasHooks(true) ? "outside this repository" : "yet";
    return [`${name} has no hooks ${where}. Add them with: bus install ${program}`];
  });
}
