import { posix } from "node:path";
import { attempt } from "../../packages/base/core/index.ts";
import { type CallerFiles, expandTilde } from "./caller-files.ts";
import { readGitFile } from "./checkout.ts";
import { variablesIn } from "./git-config.ts";

const MOST_FILES = 20;

export const ALWAYS_INCLUDED = /^include\.path$/;
export const EVER_INCLUDED = /^include(?:if\..+)?\.path$/;

/** Each variable's values in order. */
export type GitConfig = Map<string, string[]>;

/** Reads a config file, and in their places those that its variables of the name `include` point to. */
export async function readGitConfig(
  file: string,
  include: RegExp,
  files: CallerFiles,
): Promise<GitConfig> {
  const config: GitConfig = new Map();
  let count = 0;
  const add = async (path: string, text: string): Promise<void> => {
    for (const [name, value] of variablesIn(text)) {
      config.set(name, [...(config.get(name) ?? []), value]);
      const named =
        include.test(name) && ++count <= MOST_FILES && attempt(() => expandTilde(value, files));
      if (!named) continue;
      const included = posix.resolve(posix.dirname(path), named);
      await add(included, await readGitFile(included, files).catch(() => ""));
    }
  };
  await add(file, await readGitFile(file, files));
  return config;
}
