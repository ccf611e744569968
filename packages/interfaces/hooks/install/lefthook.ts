import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { BusError } from "../../../base/core/index.ts";
import { type Addition, MARK, readIfThere, withoutMarked } from "./edit.ts";
import { GUARD_IN_REPOSITORY, guardLine, hookScript } from "./hook-script.ts";
import { append, readJsonc, remove } from "./jsonc.ts";

// lefthook writes its hooks afresh whenever its config changes. Each then reads the config's `rc`.

const RC = /^(?:rc|\s*"rc")\s*[:=]\s*(.*?)(?:,|\s+#.*)?\s*$/m;

function configIn(root: string, name: string): string | undefined {
  return ["yml", "yaml", "json", "jsonc", "toml"]
    .flatMap((type) => ["", ".", ".config/"].map((lead) => join(root, `${lead}${name}.${type}`)))
    .find(existsSync);
}

function hasOurRc(text: string): boolean {
  return text.includes(GUARD_IN_REPOSITORY.slice(1, -1));
}

function ourRc(file: string): Addition {
  const isJson = /\.jsonc?$/.test(file);
  return {
    file,
    what: "so that lefthook keeps the guard",
    add(before: string | null): string {
      const text = before ?? "";
      if (hasOurRc(text)) return text;
      if (isJson) return readJsonc(text, file) ? append(text, [], GUARD_IN_REPOSITORY, "rc") : text;
      const isToml = file.endsWith(".toml");
      const end = text.includes("\r\n") ? "\r\n" : "\n";
      const line = `rc${isToml ? " =" : ":"} '${GUARD_IN_REPOSITORY}' # ${MARK}${end}`;
      // Before the first key, as one at the end would belong to the last table.
      const at = text.search(/(?<=^\uFEFF?)[^\s#%-]/m);
      return at < 0 ? line + text : text.slice(0, at) + line + text.slice(at);
    },
    remove: (before: string): string =>
      isJson && hasOurRc(before) ? remove(before, ["rc"]) : withoutMarked(before),
  };
}

/** The file that the shell would take `word` for, without running any command in it. */
function fileNamedBy(word: string): string {
  const { env } = process;
  return word
    .replace(/\\?["']/g, "")
    .replace(/^~/, homedir)
    .replace(/\$\{(\w+)(?::-([^}]*))?\}/g, (_all, name: string, other = "") => env[name] || other)
    .replace(/\$(\w+)/g, (_all, name: string) => env[name] ?? "");
}

/** lefthook takes only one `rc`, so the line goes into the one that it has. */
function theirRc(file: string, root: string): Addition {
  const line = guardLine(GUARD_IN_REPOSITORY);
  const script = hookScript(file, line);
  if (file.startsWith(`${root}/`)) return script;
  return {
    ...script,
    add(before: string | null): string {
      if (before !== null && hasOurRc(before)) return before;
      throw new BusError(
        "conflict",
        `lefthook's rc, ${file}, is outside this repository. Add this line to it, then run this again: ${line.trim()}`,
      );
    },
    remove: (before: string): string => before,
  };
}

/** The `rc` that leads to the guard, as a word of the shell, and what makes it do so. */
export function lefthookRc(root: string): { rc: string; addition: Addition } | undefined {
  // The local config comes before the shared one.
  const configs = ["lefthook-local", "lefthook"].flatMap((name) => configIn(root, name) ?? []);
  const theirs = configs
    .flatMap((file) => RC.exec(readIfThere(file) ?? "")?.[1] ?? [])
    .find((rc) => !hasOurRc(rc));
  if (theirs !== undefined) {
    const rc = theirs.replace(/^(["'])(.*)\1$/, "$2");
    return { rc, addition: theirRc(resolve(root, fileNamedBy(rc)), root) };
  }
  const shared = configs.at(-1);
  return shared === undefined ? undefined : { rc: GUARD_IN_REPOSITORY, addition: ourRc(shared) };
}
