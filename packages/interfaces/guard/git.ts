import { existsSync } from "node:fs";
import { repoOfRemote } from "../../base/core/resources/index.ts";
import { type AskGit, gitIn, worktreeOf } from "./queries.ts";
import { absolute } from "./shell.ts";
import {
  type Arguments,
  isKnown,
  joined,
  programOf,
  readArguments,
  UNKNOWN,
  valuesOf,
  type Word,
} from "./words.ts";

/** A call of `git`. `ask` goes to the repository that it would work on. */
export interface GitCall {
  verb: string;
  args: Word[];
  cwd: string | null;
  ask: AskGit;
  /** Whether its flags give it settings that `ask` lacks. */
  hasSettings: boolean;
}

const NEW_BRANCH = ["b", "B", "c", "C", "create", "orphan"];
const CURRENT_BRANCH = /^\$\(git .*--(?:show-current|abbrev-ref HEAD)\)$/;

export function gitCallOf([name, ...words]: Word[], from: string | null): GitCall | undefined {
  if (programOf(name) !== "git") return undefined;
  let cwd = from;
  const place: string[] = [];
  let at = 0;
  for (; words[at]?.text.startsWith("-"); at++) {
    const [flag = ""] = valuesOf(words[at]);
    const takesNext = /^(?:-[Cc]|--git-dir|--work-tree|--namespace)$/.test(flag);
    const value = takesNext ? valuesOf(words[++at]).slice(0, 1) : [];
    if (flag === "-C") cwd = absolute(value[0] ?? "", cwd) ?? null;
    if (/^--(?:git-dir|work-tree)/.test(flag)) place.push(flag, ...value);
  }
  const hasSettings = words.slice(0, at).some(({ text }) => /^(?:-c$|--config-env)/.test(text));
  const verb = words[at]?.text ?? "";
  return { verb, args: words.slice(at + 1), cwd, ask: gitIn(cwd, place), hasSettings };
}

/** What the line's commands have done to branches and the stash. Git cannot tell: none has run yet. */
export class GitState {
  /** Whether `gh` may find another PR for the checkout by now. */
  prMayDiffer = false;
  private hasStashed = false;
  /** Whether a push may go to another URL by now than git would name. */
  private remotesMayDiffer = false;
  /** The branch that the line has gone to in each worktree. */
  private readonly branches = new Map<string | undefined, string>();

  follow(words: Word[], cwd: string | null, git: GitCall | undefined): void {
    const checksOutPr = /^gh pr (?:checkout|co) /.test(joined(words.slice(0, 4)));
    const branch = checksOutPr ? UNKNOWN.text : git && branchAfter(git);
    if (branch !== undefined) this.branches.set(worktreeOf(git?.ask ?? gitIn(cwd)), branch);
    this.hasStashed ||= git?.verb === "stash" && !/^(?:list|show)/.test(joined(git.args));
    this.remotesMayDiffer ||= git !== undefined && mayChangeRemotes(git);
    this.prMayDiffer ||=
      /^(?:git|gh)$/.test(programOf(words[0])) &&
      words.some(({ text }) => /^(?:checkout|switch|co|create|set-default)$/.test(text));
  }

  /** Whether it brings back what the line has stashed itself, which was judged then. */
  popsOwnStash({ verb, args }: GitCall): boolean {
    return this.hasStashed && verb === "stash" && /^(?:pop|apply)$/.test(joined(args));
  }

  /** The resources that a `git push` changes. Where its repository is unsure, those of every one. */
  pushedBy(git: GitCall, cwdIsSure: boolean): string[] {
    const push = readArguments(git.args, "o/push-option repo receive-pack exec");
    if (push.has("n", "dry-run", "help", "h")) return [];
    const branches = this.branchesOf(push, git.ask);
    const isSure = cwdIsSure && !git.hasSettings && !this.remotesMayDiffer;
    const repos = isSure && branches.length > 0 ? this.reposOf(push, git.ask) : [];
    const prefixes = repos.length > 0 ? repos.map((repo) => `branch:${repo}:`) : ["branch:"];
    return prefixes.flatMap((prefix) => branches.map((branch) => prefix + branch));
  }

  /** One remote may have several URLs. Empty unless each names a repository. */
  private reposOf({ operands, flags }: Arguments, ask: AskGit): string[] {
    const named = operands[0] ?? flags.get("repo");
    const remote = named ? named.literal && named.text : this.defaultRemote(ask);
    if (!remote) return [];
    const urls = ask(["remote", "get-url", "--push", "--all", "--", remote]);
    if (urls.length === 0) urls.push(...ask(["ls-remote", "--get-url", "--", remote]));
    const repos = urls.flatMap((url) => repoOfRemote(url) ?? []);
    return repos.length === urls.length ? [...new Set(repos)] : [];
  }

  private defaultRemote(ask: AskGit): string | undefined {
    // A branch that the line goes to may be new, and track any remote.
    if (this.branches.has(worktreeOf(ask))) {
      const remotes = ask(["remote"]);
      return remotes.length === 1 ? remotes[0] : undefined;
    }
    const branch = `branch.${ask(["branch", "--show-current"])[0]}`;
    const settings = [`${branch}.pushRemote`, "remote.pushDefault", `${branch}.remote`];
    return settings.flatMap((name) => ask(["config", "--get", name]))[0] ?? "origin";
  }

  private branchesOf({ operands, has }: Arguments, ask: AskGit): string[] {
    const refspecs = operands
      .slice(1)
      .flatMap((word) => (CURRENT_BRANCH.test(word.text) ? "HEAD" : valuesOf(word)));
    const isWildcard = (refspec: string): boolean => /^\+?(?::$|refs\/heads\/\*)/.test(refspec);
    if (has("all", "branches", "mirror") || refspecs.some(isWildcard)) {
      return ask(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"]);
    }
    if (refspecs.length === 0 && !has("tags")) refspecs.push("HEAD");
    return refspecs
      .map((refspec) => {
        const [source = "", target] = refspec.replace(/^\+/, "").split(":");
        return target ?? (has("d", "delete") ? source : this.destinationOf(source, ask));
      })
      .map((ref) => ref.replace(/^refs\/heads\//, ""))
      .filter((name) => /^\S+$/.test(name) && isKnown(name) && !name.startsWith("refs/"));
  }

  /** The repository's settings may send a branch to one of another name. Empty for no branch. */
  private destinationOf(source: string, ask: AskGit): string {
    const branch = /^(?:HEAD|@)$/.test(source)
      ? (this.branches.get(worktreeOf(ask)) ?? ask(["branch", "--show-current"])[0])
      : source;
    if (branch === undefined) return "";
    const [tracking] = ask(["rev-parse", "--symbolic-full-name", "--verify", `${branch}@{push}`]);
    return tracking?.replace(/^refs\/remotes\/[^/]+\//, "") ?? branch;
  }
}

function mayChangeRemotes({ verb, args }: GitCall): boolean {
  const words = joined(args);
  if (verb === "remote") return /\b(?:add|rename|remove|rm|set-url)\b/.test(words);
  if (verb === "config") return /\b(?:remote|url|branch|include\w*)\./i.test(words);
  if (verb === "branch") return /(?:^| )(?:-u|--set-upstream-to|--unset-upstream)/.test(words);
  return verb === "clone" || verb === "init";
}

/** The branch that a git command goes to, if it goes to one. */
function branchAfter({ verb, args, cwd, ask }: GitCall): string | undefined {
  if (!/^(?:branch|checkout|switch)$/.test(verb)) return undefined;
  const { operands, beforeDashes, flags, has } = readArguments(args, NEW_BRANCH.join(" "));
  const names = valuesOf(operands);
  if (verb === "branch") return has("m", "M", "move") ? names.at(-1) : undefined;
  const [created] = NEW_BRANCH.flatMap((flag) => valuesOf(flags.get(flag)));
  if (created !== undefined) return created;
  const [name] = names;
  if (name === undefined || names.length > 1 || beforeDashes === 0) return undefined;
  if (name === "-") return ask(["rev-parse", "--abbrev-ref", "@{-1}"])[0] ?? UNKNOWN.text;
  return verb === "checkout" && existsSync(absolute(name, cwd) ?? "") ? undefined : name;
}
