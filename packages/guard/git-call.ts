import { absolute } from "./file-acts.ts";
import { gitIn } from "./queries.ts";
import { programOf, valuesOf, type Word } from "./words.ts";

/** A call of `git`, with a way to ask about the repository that it would work on. */
export interface GitCall {
  verb: string;
  args: Word[];
  cwd: string | null;
  /** Prints nothing where that repository is unknown, or is yet to be made. */
  ask(...args: string[]): string[];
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
  const git = cwd === null ? undefined : gitIn(cwd, place);
  return {
    verb: words[at]?.text ?? "",
    args: words.slice(at + 1),
    cwd,
    ask: (...args: string[]): string[] => git?.(args) ?? [],
  };
}
