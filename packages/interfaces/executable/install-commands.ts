import { attempt } from "../../base/core/index.ts";
import type { AgentProgram } from "../../base/protocol/index.ts";
import { onPath } from "../../base/system/index.ts";
import {
  agentAdditions,
  apply,
  git,
  gitAdditions,
  type PlannedEdit,
  plan,
  runHook,
  whySkipped,
} from "../hooks/index.ts";
import type { Invocation } from "./command.ts";
import { show } from "./show.ts";

function changeOf({ before, after }: PlannedEdit): "unchanged" | "created" | "removed" | "changed" {
  if (before === after) return "unchanged";
  if (before === null) return "created";
  return after === null ? "removed" : "changed";
}

function agentSteps(program: AgentProgram, file: string): string[] {
  const skipped = whySkipped(program, file);
  const state = skipped
    ? `Nothing is guarded yet. ${skipped.why}: ${skipped.fix}.`
    : "Conversations that start from now on are threads of the bus.";
  if (onPath("bus").length > 0) return [state];
  return ["Agents run `bus`, which is not on your PATH. See: bus doctor", state];
}

function gitSteps(edits: PlannedEdit[]): string[] {
  const toCommit = edits
    .map(({ addition }) => addition.file)
    .filter((file) => attempt(() => git("status", "--porcelain", "--", file)));
  return toCommit.length > 0
    ? [`Commit these, so that every branch and worktree keeps the guard: ${toCommit.join(", ")}`]
    : [];
}

type Installing = Invocation<"install" | "uninstall">;

async function edit({ input, executable, print }: Installing, installed: boolean): Promise<void> {
  const { target, project = false, global = false, dry_run = false } = input;
  const additions =
    target === "git"
      ? gitAdditions(global, executable)
      : agentAdditions(target, project, executable);
  // All is planned first, so that a file which cannot be changed leaves the others alone.
  const edits = additions.map((addition) => plan(addition, installed));
  // Backward, so that no hook is there before the script that it runs.
  if (!dry_run) (installed ? edits.toReversed() : edits).forEach(apply);
  const files = edits
    .filter(({ before, after }) => (before ?? after) !== null)
    .map((one) => ({ file: one.addition.file, what: one.addition.what, change: changeOf(one) }));
  const lines = files.map(({ file, what, change }) => {
    const would = dry_run && change !== "unchanged" ? "would be " : "";
    return `${would}${change}: ${file} (${what})`;
  });
  if (installed && !dry_run) {
    lines.push(...(target === "git" ? gitSteps(edits) : agentSteps(target, additions[0].file)));
  }
  await print({ dry_run, files }, lines);
}

export const install = (invocation: Installing): Promise<void> => edit(invocation, true);
export const uninstall = (invocation: Installing): Promise<void> => edit(invocation, false);

export function hook({ input, executable }: Invocation<"hook">): Promise<void> {
  return runHook(input.target, input.wake ?? false, { executable, show }, input.drafted);
}
