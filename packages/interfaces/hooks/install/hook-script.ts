import { BusError } from "../../../base/core/index.ts";
import { type Addition, MARK, readIfThere, withoutMarked } from "./edit.ts";

/** As a word of the shell, which reads the same in every clone and worktree. */
export const GUARD_IN_REPOSITORY = '"$(git rev-parse --git-common-dir)/bus/guard"';
const FRESH = "#!/bin/sh\n";

/** It does nothing for someone who has not installed the guard, so it can be committed. */
export function guardLine(guard: string): string {
  return `bus_guard=${guard}; [ ! -f "$bus_guard" ] || . "$bus_guard" # ${MARK}\n`;
}

/**
 * `line` goes first in whatever script is there, since a script may end in `exit` or `exec`. One that
 * reads lefthook's `rc` reaches the guard already.
 */
export function hookScript(file: string, line: string, rc?: string): Addition {
  return {
    file,
    what: "the line that runs the guard",
    mode: 0o755,
    empty: FRESH,
    add(before: string | null): string {
      const text = withoutMarked(before ?? FRESH);
      if (rc !== undefined && text.includes(` && . ${rc}`)) return text;
      const shebang = /^#!.*\n?/.exec(text)?.[0] ?? "";
      if (shebang === "" || /\b(?:ba|da|k|z)?sh\b/.test(shebang)) {
        return shebang.replace(/[^\n]$/, "$&\n") + line + text.slice(shebang.length);
      }
      if (/\bbus\W+hook\W+git\b/.test(text)) return text;
      const flag = file.endsWith("prepare-commit-msg") ? " --drafted" : "";
      const remedy = `Have it run: bus hook git${flag}`;
      throw new BusError("conflict", `${file} is not a shell script. ${remedy}`);
    },
  };
}

export function isOthersScript(file: string): boolean {
  return withoutMarked(readIfThere(file) ?? FRESH) !== FRESH;
}
