import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** Every program of this name on PATH, in the order that a shell tries them. */
export function onPath(name: string): string[] {
  const directories = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, name)).filter(existsSync);
}
