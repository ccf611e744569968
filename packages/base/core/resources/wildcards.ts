import { BusError, excerpt } from "../index.ts";

// Apart from `glob.ts`, so that a command which only reads a resource loads no library.

export function hasWildcard(text: string): boolean {
  return /[*?]|\[.+\]|\{.*(?:,|\.\.)|[@!+]\(.*\)/.test(text);
}

/** The glob that a path's names end in, from the first that has a wildcard. */
export function globOf(names: string[]): { shape: "glob"; pattern: string } | undefined {
  if (!hasWildcard(names.join("/"))) return undefined;
  const pattern = names.slice(names.findIndex((name) => /[*?[{]|[@!+]\(/.test(name))).join("/");
  if (/(?:^|[{,/])\.\.(?:$|[},/])/.test(pattern)) {
    const remedy = "Claim each part by itself";
    throw new BusError("invalid", `${excerpt(pattern)} has '..' inside a glob. ${remedy}`);
  }
  return { shape: "glob", pattern };
}
