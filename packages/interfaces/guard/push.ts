import { existsSync } from "node:fs";
import { absolute } from "./file-acts.ts";
import { readArguments } from "./flags.ts";
import type { GitCall } from "./git-call.ts";
import { isKnown, UNKNOWN, valuesOf } from "./words.ts";

const PUSH = { "push-option": "o", repo: null, "receive-pack": null, exec: null };
const NEW_BRANCH = { b: "b", B: "B", c: "c", C: "C", create: null, orphan: null };
const CURRENT_BRANCH = /^\$\(git .*--(?:show-current|abbrev-ref HEAD)\)$/;

/** The branch that a git command goes to, if it goes to one. */
export function branchAfter({ verb, args, cwd, ask }: GitCall): string | undefined {
  if (!/^(?:branch|checkout|switch)$/.test(verb)) return undefined;
  const { positionals, beforeDashes, flags, has } = readArguments(args, NEW_BRANCH);
  const names = valuesOf(positionals);
  if (verb === "branch") return has("m", "M", "move") ? names.at(-1) : undefined;
  const [created] = Object.keys(NEW_BRANCH).flatMap((flag) => valuesOf(flags.get(flag)));
  if (created !== undefined) return created;
  const [name] = names;
  if (name === undefined || names.length > 1 || beforeDashes === 0) return undefined;
  if (name === "-") return ask("rev-parse", "--abbrev-ref", "@{-1}")[0] ?? UNKNOWN.text;
  return verb === "checkout" && existsSync(absolute(name, cwd) ?? "") ? undefined : name;
}

/** The remote's branches that a `git push` changes. `movedTo`: where the line has gone before it. */
export function pushedBranches({ args, ask }: GitCall, movedTo: string | undefined): string[] {
  const { positionals, has } = readArguments(args, PUSH);
  if (has("n", "dry-run", "help", "h")) return [];
  const refspecs = positionals
    .slice(1)
    .flatMap((word) => (CURRENT_BRANCH.test(word.text) ? "HEAD" : valuesOf(word)));
  const isWildcard = (refspec: string): boolean => /^\+?(?::$|refs\/heads\/\*)/.test(refspec);
  if (has("all", "branches", "mirror") || refspecs.some(isWildcard)) {
    return ask("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads");
  }
  if (refspecs.length === 0 && !has("tags")) refspecs.push("HEAD");
  return refspecs
    .flatMap((refspec) => {
      const [source = "", target] = refspec.replace(/^\+/, "").split(":");
      if (target !== undefined || has("d", "delete")) return target ?? source;
      const [branch] = /^(?:HEAD|@)$/.test(source)
        ? [movedTo ?? ask("branch", "--show-current")].flat()
        : [source];
      if (branch === undefined) return [];
      // The repository's settings may send it to a branch of another name.
      const [tracking] = ask("rev-parse", "--symbolic-full-name", "--verify", `${branch}@{push}`);
      return tracking?.replace(/^refs\/remotes\/[^/]+\//, "") ?? branch;
    })
    .map((ref) => ref.replace(/^refs\/heads\//, ""))
    .filter((name) => /^\S+$/.test(name) && isKnown(name) && !name.startsWith("refs/"));
}
