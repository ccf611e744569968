import { z } from "zod";
import { field, optionalText, text, toggle, type Verb } from "../../base/protocol/operation.ts";
import { scopeFields } from "../../base/protocol/operations/claims.ts";

export const holdCommands = {
  hold: {
    summary: "Run a command while holding resources, and stop it before they are lost",
    example: "lock:deploy --reason 'release 1.4' --shared --wait -- ./deploy.sh",
    positionals: ["resources"],
    trailing: "command",
    input: z.strictObject({
      resources: field(z.array(z.string()), "What to claim: all of it, or none", {
        value: "RESOURCE",
      }),
      reason: text("TEXT", "Why you want it; others see this"),
      ...scopeFields,
      wait: toggle("If anything is busy, block until it is all yours"),
      max_wait: optionalText("DURATION", "Give up waiting after this long (default: never)"),
      ttl: optionalText("DURATION", "How long each renewal lasts (default 30m)"),
      grace: optionalText("DURATION", "Between SIGTERM and SIGKILL (default 10s, or ttl / 4)"),
      command: field(z.array(z.string()), "What to run, with BUS_TOKEN set", {
        value: "COMMAND",
      }),
    }),
  },
} satisfies Record<string, Verb>;

export const installTarget = z.enum(["claude", "codex", "git"]);

const installInput = z.strictObject({
  target: field(installTarget, "Claude Code, Codex, or this repository's git hooks", {
    value: "claude|codex|git",
  }),
  project: toggle("In this repository's settings, and not in your own"),
  global: toggle("For git: in the hooks directory that all your repositories share"),
  dry_run: toggle("Only say what would change"),
});

export const agentCommands = {
  install: {
    summary: "Add the hooks that wake and guard an agent, and the skill",
    example: "claude",
    positionals: ["target"],
    input: installInput,
  },
  uninstall: {
    summary: "Take out what install added, and nothing else",
    example: "codex --project",
    positionals: ["target"],
    input: installInput,
  },
  hook: {
    summary: "What the installed hooks run; an agent's sends its JSON on stdin",
    positionals: ["target"],
    input: z.strictObject({
      target: installInput.shape.target,
      wake: toggle("Wait until an idle Claude Code has mail, then wake it"),
      drafted: toggle("For git's prepare-commit-msg hook"),
    }),
  },
} satisfies Record<string, Verb>;
