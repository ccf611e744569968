import { join } from "node:path";
import type { Machine } from "../support/world.ts";

// Each server has a clone of one repository. A key such as `path:d1` stands for several paths that
// all overlap each other, so whatever holds of a lock must hold of them together.

export const PATH_KEYS = Array.from({ length: 6 }, (_, i) => `path:d${i}`);
/** What follows the folder's name. */
export const ENDINGS = ["", "/a.ts", "/*.ts", "/**/a.{ts,md}"];

const cloneOf = ({ name }: Machine) => `clone-${name}`;
/** The clones differ in letter case, and in how they spell their remote. */
const isOdd = ({ name }: Machine) => /[13579]$/.test(name);
const folderOf = (machine: Machine, key: string) =>
  join(cloneOf(machine), key.replace("path:d", isOdd(machine) ? "D" : "d"));

export function makeClone(machine: Machine) {
  const url = isOdd(machine) ? "git@localhost:Acme/API.git" : "https://localhost/acme/api";
  machine.world.file(`${cloneOf(machine)}/.git/config`, `[remote "origin"]\nurl = ${url}\n`);
  for (const key of PATH_KEYS) machine.world.file(`${folderOf(machine, key)}/a.ts`);
}

export function resourceOf(machine: Machine, key: string, ending = "") {
  if (!PATH_KEYS.includes(key)) return key;
  return `path:${join(machine.world.dir, folderOf(machine, key))}${ending}`;
}

export const keyOf = (resource: string) =>
  resource.replace(/^path:.*\/clone-\w+\/d(\d).*/i, "path:d$1");
