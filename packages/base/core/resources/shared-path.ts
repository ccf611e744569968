import { BusError, excerpt } from "../index.ts";
import type { Keyed, KeyedPath, Resource, Shape } from "./records.ts";
import { REPOSITORY } from "./remote.ts";
import { globOf } from "./wildcards.ts";

// A shared path names a repository and a path within it: `path:acme/api:/src/api`.

const KEY = RegExp(`^path:(${REPOSITORY}):/`, "u");
/** `:12`, `:12:5`, `:12-20`, `#L3-L9`, tsc's `(12,5)` and pytest's `::test_name`. */
export const POSITION_IN_FILE = /(?::\d+(?:[:-]\d+)*:?|#L\d[\dLC-]*|\(\d+,\d+\):?|::[\w:]+)$/;

export function isSharedPath(key: string): boolean {
  return KEY.test(key);
}

export function repositoryOfPath(key: string): string | undefined {
  return KEY.exec(key)?.[1];
}

/** A name as a file system that ignores case reads it. */
export function foldName(name: string): string {
  return name.normalize().toLowerCase();
}

/** It is always folded, since any clone may be on a file system that folds names. */
export function sharedPath(repository: string, path: string, shape: Shape): KeyedPath {
  const extent = shape.shape === "glob" ? { ...shape, pattern: foldName(shape.pattern) } : shape;
  return { key: `path:${repository}:/${foldName(path)}`, extent };
}

/** Reads one that is written in full. No file says what it is, so it may be a directory. */
export function parseSharedPath(repository: string, typed: string): KeyedPath {
  const file = typed.replace(POSITION_IN_FILE, "");
  const path = /\.[a-z]\w*$/i.test(file) ? file : typed;
  if (/(?:^|\/)\.\.(?:$|\/)|\\[\w.]/.test(path)) {
    const remedy = "Write it from the root of the repository, with / between its names";
    throw new BusError("invalid", `${excerpt(path)} has a .. or a \\. ${remedy}`);
  }
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  return sharedPath(repository, names.join("/"), globOf(names) ?? { shape: "directory" });
}

/** The same path in the other scope, if this server knows what that is. */
export function counterpartOf({ key, spelled, extent }: Resource): Resource | undefined {
  if (!extent?.counterpart) return undefined;
  const { counterpart, ...own } = extent;
  const back = { key, extent: own };
  return { key: counterpart.key, spelled, extent: { ...counterpart.extent, counterpart: back } };
}

/** All that the relay is told of a resource that it is asked about. */
export function crossingPart({ key, extent }: Keyed): { key: string; extent?: Shape } {
  if (!extent) return { key };
  const { counterpart: _counterpart, worktree: _worktree, ...shape } = extent;
  return { key, extent: shape };
}
