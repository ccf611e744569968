import { existsSync } from "node:fs";
import { absolute } from "./file-acts.ts";
import { readArguments } from "./flags.ts";
import type { GitCall } from "./git-call.ts";
import { isKnown, UNKNOWN, valuesOf } from "./words.ts";

const PUSH = { "push-option": "o", repo: null, "receive-pack": null, exec: null };
const NEW_BRANCH = { b: "b", B: "B", c: "c", C: "C", create: null, orphan: null };

/** The branch that a git command goes to, if it goes to one. */
export function branchAfter({ verb, args, cwd, ask }: GitCall): string | undefined {
  if (verb !== "checkout" && verb !== "switch") return undefined;
  const { positionals, beforeDashes, flags } = readArguments(args, NEW_BRANCH);
  const [created] = Object.keys(NEW_BRANCH).flatMap((flag) => valuesOf(flags.get(flag)));
  const [name, more] = valuesOf(positionals);
  if (created ?? (name === undefined || more || beforeDashes === 0)) return created;
  if (name === "-") return ask("rev-parse", "--abbrev-ref", "@{-1}")[0] ?? UNKNOWN.text;
  return verb === "checkout" && existsSync(absolute(name ?? "", cwd) ?? "") ? undefined : name;
}

/** The remote's branches that a `git push` changes. `movedTo`: where the line has gone before it. */
export function pushedBranches({ args, ask }: GitCall, movedTo: string | undefined): string[] {
  const { positionals, has } = readArguments(args, PUSH);
  if (has("n", "dry-run", "help", "h")) return [];
  const refspecs = valuesOf(positionals.slice(1));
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
        ? (movedTo?.split(" ", 1) ?? ask("branch", "--show-current"))
        : [source];
      if (branch === undefined) return [];
      // The repository's settings may send it to a branch of another name.
      const [tracking] = ask("rev-parse", "--symbolic-full-name", "--verify", `${branch}@{push}`);
      return tracking?.replace(/^refs\/remotes\/[^/]+\//, "") ?? branch;
    })
    .map((ref) => ref.replace(/^refs\/heads\//, ""))
    .filter((name) => /^\S+$/.test(name) && isKnown(name) && !name.startsWith("refs/"));
}
