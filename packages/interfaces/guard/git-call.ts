import { absolute } from "./file-acts.ts";
import { gitIn } from "./queries.ts";
import { programOf, valuesOf, type Word } from "./words.ts";

export interface Repository {
  cwd: string | null;
  /** Git prints nothing where the repository is unknown, or is yet to be made. */
  ask(...args: string[]): string[];
}

/** A call of `git`, and the repository that it would work on. */
export interface GitCall extends Repository {
  verb: string;
  args: Word[];
}

export function repositoryAt(cwd: string | null, place: string[] = []): Repository {
  const git = cwd === null ? undefined : gitIn(cwd, place);
  return { cwd, ask: (...args: string[]): string[] => git?.(args) ?? [] };
}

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
  return { ...repositoryAt(cwd, place), verb: words[at]?.text ?? "", args: words.slice(at + 1) };
}

export function worktreeOf({ ask }: Repository): string | undefined {
  return ask("rev-parse", "--show-toplevel")[0];
}
