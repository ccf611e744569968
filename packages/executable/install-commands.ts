import { agentCommands } from "../cli/agent-commands.ts";
import { runHook } from "../hooks/hook.ts";
import { apply, type Edit, plan } from "../hooks/install/edit.ts";
import { partsOf, type Target } from "../hooks/install/parts.ts";
import { onPath } from "../system/on-path.ts";
import { type Command, command } from "./command.ts";
import { show } from "./show.ts";

function changeOf({ before, after }: Edit): "unchanged" | "created" | "removed" | "changed" {
  if (before === after) return "unchanged";
  if (before === null) return "created";
  return after === null ? "removed" : "changed";
}

function nextSteps(target: Target): string[] {
  if (target === "git") return [];
  return [
    onPath("bus").length === 0
      ? "Agents run `bus`, which is not on your PATH. See: bus doctor"
      : [],
    target === "codex"
      ? "Codex skips hooks until you trust them: start it, and answer its question."
      : "Conversations that start from now on are threads of the bus.",
  ].flat();
}

function installer(installed: boolean): Command {
  return command(agentCommands.install, async (input, { executable, print }) => {
    const { target, project = false, dry_run = false } = input;
    // All is planned first, so that a file which cannot be changed leaves the others alone.
    const edits = partsOf(target, project, executable).map((part) => plan(part, installed));
    if (!dry_run) edits.forEach(apply);
    const files = edits.map((edit) => ({
      file: edit.part.file,
      what: edit.part.what,
      change: changeOf(edit),
    }));
    const lines = files.map(({ file, what, change }) => {
      const would = dry_run && change !== "unchanged" ? "would be " : "";
      return `${would}${change}: ${file} (${what})`;
    });
    await print({ dry_run, files }, [
      ...lines,
      ...(installed && !dry_run ? nextSteps(target) : []),
    ]);
  });
}

export const commands: Record<keyof typeof agentCommands, Command> = {
  install: installer(true),
  uninstall: installer(false),
  hook: command(agentCommands.hook, ({ target, wake = false }, { executable }) =>
    runHook(target, wake, { executable, show }),
  ),
};
