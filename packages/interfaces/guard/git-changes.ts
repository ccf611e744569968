import { existsSync } from "node:fs";
import { diffedFiles, type FileChanges, type FileRule, mv } from "./file-changes.ts";
import type { GitCall } from "./git.ts";
import { type AskGit, gitIn, worktreeOf } from "./queries.ts";
import { absolute, type Shell } from "./shell.ts";
import { entryOf, literalWord, readArguments, valuesOf, type Word } from "./words.ts";

// Which files a git command changes. Git itself is asked, so one with nothing to change passes.

const HEAD = literalWord("HEAD");
/** With one of these, no verb starts a change of its own. */
const HARMLESS = ["help", "h", "dry-run", "abort", "continue", "quit", "skip"];

/** Questions about a checkout. Each answers with absolute paths. */
class Checkout {
  private root: string | undefined;

  constructor(
    readonly ask: AskGit,
    readonly shell: Shell,
  ) {}

  /** The commit that a word names. As in git, a remote's branch answers to its short name. */
  commit(word: Word | undefined): string | undefined {
    const [name] = valuesOf(word);
    if (name === undefined) return undefined;
    const revision = `${name === "-" ? "@{-1}" : name}^{commit}`;
    return (
      this.ask(["rev-parse", "--verify", "--quiet", "--end-of-options", revision])[0] ??
      this.ask(["for-each-ref", "--format=%(objectname)", "--", `refs/remotes/*/${name}`])[0]
    );
  }

  uncommitted(paths: Word[] = []): string[] {
    return [...this.names("diff", "--", ...valuesOf(paths)), ...this.staged(paths)];
  }

  staged(paths: Word[] = []): string[] {
    return this.names("diff", "--cached", "--", ...valuesOf(paths));
  }

  /** Going to another commit replaces these. With `discards`, uncommitted work goes too. */
  moveTo(target: Word | undefined, discards: boolean): FileChanges {
    const commit = this.commit(target);
    const moved = commit ? this.names("diff", "HEAD", commit, "--") : [];
    const { reset = [], replace = [] } = this.discard(discards ? this.uncommitted() : []);
    return { replace, reset: [...reset, ...moved] };
  }

  /** Uncommitted work in another worktree than the agent's own may be any thread's. */
  discard(files: string[]): FileChanges {
    const isElsewhere = files.length > 0 && worktreeOf(gitIn(this.shell.start)) !== this.root;
    return isElsewhere ? { replace: files } : { reset: files };
  }

  /** To take files from the index or from HEAD is to discard work, and from elsewhere to edit. */
  restore(commit: string | undefined, paths: Word[]): FileChanges {
    const files = this.names("diff", ...(commit ? [commit] : []), "--", ...valuesOf(paths));
    return !commit || commit === this.commit(HEAD) ? this.discard(files) : { replace: files };
  }

  /** Without the repositories and worktrees inside this one, which git leaves alone. */
  listed(flags: string[], paths: Word[]): string[] {
    const names = this.ask(["ls-files", "-z", "--full-name", ...flags, "--", ...valuesOf(paths)]);
    return this.rooted(names).filter((path) => !path.endsWith("/") || !existsSync(`${path}.git`));
  }

  changedBy(revisions: string[], ...flags: string[]): string[] {
    return this.names("show", "--format=", ...flags, "--end-of-options", ...revisions, "--");
  }

  names(verb: string, ...args: string[]): string[] {
    const flags = ["--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=all"];
    return this.rooted(this.ask([...verb.split(" "), ...flags, ...args]));
  }

  /** A directory keeps its final slash. */
  rooted(names: string[]): string[] {
    if (names.length > 0) this.root ??= worktreeOf(this.ask);
    return names.map((name) => `${this.root ?? this.shell.cwd}/${name}`);
  }
}

type GitRule = FileRule<Checkout>;

const rule = (valued: string, changes: GitRule["changes"]): GitRule => ({ valued, changes });

const pick = rule("m/mainline strategy X/strategy-option", ({ operands }, checkout) => ({
  replace: checkout.changedBy(valuesOf(operands), "-m", "--first-parent"),
}));
const apply = rule("p/strip C/context whitespace exclude include", (args, checkout) => {
  if (args.has("check", "stat", "numstat", "summary", "show-current-patch")) return {};
  const files = diffedFiles(valuesOf(args.operands), args.flags.get("strip"), checkout.shell);
  return { replace: checkout.rooted(files) };
});

const GIT_RULES: Record<string, GitRule> = {
  am: apply,
  apply,
  checkout: rule("b B orphan", ({ operands, beforeDashes, has }, checkout) => {
    const commit = beforeDashes === 0 ? undefined : checkout.commit(operands[0]);
    const paths = operands.slice(beforeDashes ?? (commit ? 1 : 0));
    if (paths.length > 0) return checkout.restore(commit, paths);
    return checkout.moveTo(operands[0], has("f", "force"));
  }),
  "cherry-pick": pick,
  clean: rule("e/exclude", ({ operands, flags, has }, checkout) => {
    if (has("n")) return {};
    const listing = [
      "--others",
      ...(has("x") ? [] : ["--exclude-standard"]),
      ...(has("X") ? ["--ignored"] : []),
      // What is ignored can be huge, so it is taken by the directory.
      ...(has("d") && !has("x", "X") ? [] : ["--directory"]),
      ...valuesOf(flags.get("exclude")).map((pattern) => `--exclude=${pattern}`),
    ];
    const entersDirectories = has("d") || operands.length > 0;
    const found = checkout.listed(listing, operands);
    return checkout.discard(found.filter((path) => entersDirectories || !path.endsWith("/")));
  }),
  // No hook of git sees this commit.
  "commit-tree": rule("", (_, checkout) => ({ replace: checkout.staged() })),
  mv: rule("", (args, { shell }) => (args.has("n") ? {} : mv.changes(args, shell))),
  rebase: rule("s/strategy X/strategy-option onto x/exec", ({ operands }, checkout) => {
    const [upstream = "@{upstream}", branch = "HEAD"] = valuesOf(operands);
    const range = `${upstream}...${branch}`;
    const [behind] = checkout.ask(["rev-list", "--left-only", "--end-of-options", range]);
    const replayed = ["--right-only", "--cherry-pick", "--no-merges"];
    return behind ? { replace: checkout.changedBy([range], ...replayed) } : {};
  }),
  reset: rule("", ({ operands: [target], has }, checkout) =>
    has("hard", "merge", "keep") ? checkout.moveTo(target, has("hard")) : {},
  ),
  restore: rule("s/source", ({ operands, flags, has }, checkout) => {
    const staged = has("S", "staged");
    if (staged && !has("W", "worktree")) return {};
    const source = flags.get("source") ?? (staged ? HEAD : undefined);
    return checkout.restore(checkout.commit(source), operands);
  }),
  revert: pick,
  rm: rule("", ({ operands, has }, checkout) =>
    has("cached", "n") ? {} : { replace: checkout.listed([], operands) },
  ),
  stash: rule("m/message", ({ operands, beforeDashes, has }, checkout) => {
    const [first, ...rest] = operands;
    const verb = beforeDashes === 0 ? undefined : first?.text;
    if (verb === "pop" || verb === "apply") {
      const stash = ["--include-untracked", "--end-of-options", ...valuesOf(rest)];
      return { replace: checkout.names("stash show", ...stash) };
    }
    if (verb !== undefined && verb !== "push" && verb !== "save") return {};
    const paths = verb === "save" ? [] : verb ? rest : operands;
    const tracked = has("S", "staged") ? checkout.staged(paths) : checkout.uncommitted(paths);
    if (!has("a", "all", "u", "include-untracked")) return checkout.discard(tracked);
    const others = has("a", "all") ? "--directory" : "--exclude-standard";
    return checkout.discard([...tracked, ...checkout.listed(["--others", others], paths)]);
  }),
  switch: rule("c/create C/force-create orphan", ({ operands: [target], has }, checkout) =>
    checkout.moveTo(target, has("f", "force", "discard-changes")),
  ),
  worktree: rule("", ({ operands: [verb, path], has }, { shell }) => {
    if (verb?.text !== "remove" || !has("f", "force")) return {};
    const cwd = absolute(valuesOf(path)[0] ?? "", shell.cwd) ?? null;
    const removed = new Checkout(gitIn(cwd), { ...shell, cwd });
    const untracked = removed.listed(["--others", "--exclude-standard"], []);
    return removed.discard([...removed.uncommitted(), ...untracked]);
  }),
};

export function gitChangesOf({ verb, args: words, ask, cwd }: GitCall, shell: Shell): FileChanges {
  const found = entryOf(GIT_RULES, verb);
  const args = found && readArguments(words, found.valued);
  if (!args || args.has(...HARMLESS)) return {};
  return found.changes(args, new Checkout(ask, { ...shell, cwd }));
}
