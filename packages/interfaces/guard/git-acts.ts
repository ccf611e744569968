import { existsSync } from "node:fs";
import { absolute, type Changes, type Context, diffedFiles, moves } from "./file-acts.ts";
import { type Arguments, readArguments, type Valued } from "./flags.ts";
import { type GitCall, type Repository, repositoryAt, worktreeOf } from "./git-call.ts";
import { valuesOf, type Word } from "./words.ts";

// Which files a git command changes. Git itself is asked, so one with nothing to change passes.

const HEAD: Word = { text: "HEAD", literal: true };

/** Questions about a checkout. Each answers with absolute paths. */
class Checkout {
  private root: string | undefined;

  constructor(
    readonly git: Repository,
    private readonly start: string,
  ) {}

  /** The commit that a word names. As in git, a remote's branch answers to its short name. */
  commit(word: Word | undefined): string | undefined {
    const [name] = valuesOf(word);
    if (name === undefined) return undefined;
    const revision = `${name === "-" ? "@{-1}" : name}^{commit}`;
    return (
      this.git.ask("rev-parse", "--verify", "--quiet", "--end-of-options", revision)[0] ??
      this.git.ask("for-each-ref", "--format=%(objectname)", "--", `refs/remotes/*/${name}`)[0]
    );
  }

  /** The files on disk that differ from `commit`, or from the index. */
  differing(commit: string | undefined, paths: Word[] = []): string[] {
    return this.names("diff", ...(commit ? [commit] : []), "--", ...valuesOf(paths));
  }

  uncommitted(paths: Word[] = []): string[] {
    return [...this.differing(undefined, paths), ...this.staged(paths)];
  }

  staged(paths: Word[] = []): string[] {
    return this.names("diff", "--cached", "--", ...valuesOf(paths));
  }

  /** Going to another commit replaces these. With `discards`, uncommitted work goes too. */
  moveTo(target: Word | undefined, discards: boolean): Changes {
    const commit = this.commit(target);
    const moved = commit ? this.names("diff", "HEAD", commit, "--") : [];
    const { reset = [], replace = [] } = this.discard(discards ? this.uncommitted() : []);
    return { replace, reset: [...reset, ...moved] };
  }

  /** Uncommitted work in a worktree that the agent only visits may be any thread's. */
  discard(files: string[]): Changes {
    const visits = files.length > 0 && worktreeOf(repositoryAt(this.start)) !== this.root;
    return visits ? { replace: files } : { reset: files };
  }

  /** To take files from another commit is to edit them. */
  restore(commit: string | undefined, paths: Word[]): Changes {
    const files = this.differing(commit, paths);
    return !commit || commit === this.commit(HEAD) ? this.discard(files) : { replace: files };
  }

  /** Without the repositories and worktrees inside this one, which git leaves alone. */
  listed(flags: string[], paths: Word[]): string[] {
    const names = this.git.ask("ls-files", "-z", "--full-name", ...flags, "--", ...valuesOf(paths));
    return this.rooted(names).filter((path) => !path.endsWith("/") || !existsSync(`${path}.git`));
  }

  changedBy(revisions: string[], ...flags: string[]): string[] {
    return this.names("show", "--format=", ...flags, "--end-of-options", ...revisions, "--");
  }

  names(verb: string, ...args: string[]): string[] {
    const flags = ["--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=all"];
    return this.rooted(this.git.ask(...verb.split(" "), ...flags, ...args));
  }

  /** A directory keeps its final slash. */
  rooted(names: string[]): string[] {
    if (names.length > 0) this.root ??= worktreeOf(this.git);
    return names.map((name) => `${this.root ?? this.git.cwd}/${name}`);
  }
}

interface GitAct {
  valued?: Valued;
  changes(args: Arguments, checkout: Checkout, context: Context): Changes;
}

const goesOn = ({ has }: Arguments): boolean => has("abort", "continue", "quit", "skip");

const picks: GitAct = {
  valued: { mainline: "m", strategy: null, "strategy-option": "X" },
  changes: (args, checkout) =>
    goesOn(args)
      ? {}
      : { replace: checkout.changedBy(valuesOf(args.positionals), "-m", "--first-parent") },
};

const applies: GitAct = {
  valued: { strip: "p", context: "C", whitespace: null, exclude: null, include: null },
  changes(args, checkout, context): Changes {
    const onlyLooks = args.has("check", "stat", "numstat", "summary", "show-current-patch");
    if (onlyLooks || goesOn(args)) return {};
    const files = diffedFiles(valuesOf(args.positionals), args.flags.get("strip"), context);
    return { replace: checkout.rooted(files) };
  },
};

const GIT_ACTS = new Map<string, GitAct>(
  Object.entries<GitAct>({
    am: applies,
    apply: applies,
    checkout: {
      valued: { branch: "b", "reset-branch": "B", orphan: null },
      changes({ positionals, beforeDashes, has }, checkout): Changes {
        const [first] = positionals;
        const commit = beforeDashes === 0 ? undefined : checkout.commit(first);
        const paths = positionals.slice(beforeDashes ?? (commit ? 1 : 0));
        if (paths.length > 0) return checkout.restore(commit, paths);
        return checkout.moveTo(first, has("f", "force"));
      },
    },
    "cherry-pick": picks,
    clean: {
      valued: { exclude: "e" },
      changes({ positionals, flags, has }, checkout): Changes {
        if (has("n", "dry-run")) return {};
        const listing = [
          "--others",
          ...(has("x") ? [] : ["--exclude-standard"]),
          ...(has("X") ? ["--ignored"] : []),
          // What is ignored can be huge, so it is taken by the directory.
          ...(has("d") && !has("x", "X") ? [] : ["--directory"]),
          ...valuesOf(flags.get("exclude")).map((pattern) => `--exclude=${pattern}`),
        ];
        const entersDirectories = has("d") || positionals.length > 0;
        const found = checkout.listed(listing, positionals);
        return checkout.discard(found.filter((path) => entersDirectories || !path.endsWith("/")));
      },
    },
    // No hook of git sees this commit.
    "commit-tree": { changes: (_, checkout) => ({ replace: checkout.staged() }) },
    mv: {
      changes: (args, _, context) => (args.has("n", "dry-run") ? {} : moves.changes(args, context)),
    },
    rebase: {
      valued: { strategy: "s", "strategy-option": "X", onto: null, exec: "x" },
      changes(args, checkout): Changes {
        if (goesOn(args)) return {};
        const [upstream = "@{upstream}", branch = "HEAD"] = valuesOf(args.positionals);
        const range = `${upstream}...${branch}`;
        const [behind] = checkout.git.ask("rev-list", "--left-only", "--end-of-options", range);
        const replayed = ["--right-only", "--cherry-pick", "--no-merges"];
        return behind ? { replace: checkout.changedBy([range], ...replayed) } : {};
      },
    },
    reset: {
      changes: ({ positionals: [target], has }, checkout) =>
        has("hard", "merge", "keep") ? checkout.moveTo(target, has("hard")) : {},
    },
    restore: {
      valued: { source: "s" },
      changes({ positionals, flags, has }, checkout): Changes {
        const staged = has("S", "staged");
        if (staged && !has("W", "worktree")) return {};
        const source = flags.get("source") ?? (staged ? HEAD : undefined);
        return checkout.restore(checkout.commit(source), positionals);
      },
    },
    revert: picks,
    rm: {
      changes: ({ positionals, has }, checkout) =>
        has("cached", "n", "dry-run") ? {} : { replace: checkout.listed([], positionals) },
    },
    stash: {
      valued: { message: "m" },
      changes({ positionals, beforeDashes, has }, checkout): Changes {
        const [first, ...rest] = positionals;
        const verb = beforeDashes === 0 ? undefined : first?.text;
        if (verb === "pop" || verb === "apply") {
          const stash = ["--include-untracked", "--end-of-options", ...valuesOf(rest)];
          return { replace: checkout.names("stash show", ...stash) };
        }
        if (verb !== undefined && verb !== "push" && verb !== "save") return {};
        const paths = verb === "save" ? [] : verb ? rest : positionals;
        const others = has("a", "all") ? ["--directory"] : ["--exclude-standard"];
        return checkout.discard([
          ...(has("S", "staged") ? checkout.staged(paths) : checkout.uncommitted(paths)),
          ...(has("a", "all", "u", "include-untracked")
            ? checkout.listed(["--others", ...others], paths)
            : []),
        ]);
      },
    },
    switch: {
      valued: { create: "c", "force-create": "C", orphan: null },
      changes: ({ positionals: [target], has }, checkout) =>
        checkout.moveTo(target, has("f", "force", "discard-changes")),
    },
    worktree: {
      changes({ positionals: [verb, path], has }, _, { cwd, start }): Changes {
        const there =
          verb?.text === "remove" &&
          path &&
          has("f", "force") &&
          absolute(valuesOf(path)[0] ?? "", cwd);
        if (!there) return {};
        const removed = new Checkout(repositoryAt(there), start);
        const untracked = removed.listed(["--others", "--exclude-standard"], []);
        return removed.discard([...removed.uncommitted(), ...untracked]);
      },
    },
  }),
);

export function gitChangesOf(git: GitCall, context: Context): Changes {
  const act = GIT_ACTS.get(git.verb);
  const args = act && readArguments(git.args, act.valued ?? {});
  if (!act || !args || args.has("help", "h")) return {};
  return act.changes(args, new Checkout(git, context.start), context);
}
