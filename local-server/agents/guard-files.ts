import { lstat, readdir } from "node:fs/promises";
import { basename, dirname } from "node:path";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { oneLine, shellWord, timestamp } from "../../packages/base/core/index.ts";
import {
  overlaps,
  parseResource,
  type Resource,
} from "../../packages/base/core/resources/index.ts";
import type { Claimed, Edits } from "../../packages/base/protocol/index.ts";
import { type ClaimCall, claimCommand, ownersOf } from "../claim-verbs/index.ts";
import { type CallerFiles, keyPath, keyTypedPath } from "../files/index.ts";

// Only hooks on this machine ask about files, so their paths are this server's too.

const EVERY_PATH: Resource = { key: "path:", spelled: "path:/", extent: { shape: "directory" } };

/** Why the caller may not change these files, or null. */
export async function refusalOfEdits(
  { paths, change, claimed }: Edits,
  call: ClaimCall,
): Promise<string | null> {
  const owners = ownersOf(call, false);
  const isOthers = ({ owner, lapsed }: Holding): boolean => !lapsed && !owners.includes(owner);
  const { claims } = call.services;
  if (!claims.catchUp().holdingIndex.someNear(EVERY_PATH, isOthers)) return null;

  // A commit's files share most of their directories. Asking of each once takes a fifth of the time.
  const disk = call.files();
  const files = { ...disk, find: memoized(disk.find), read: memoized(disk.read) };
  const taken = (await Promise.all(claimed.map((claim) => keyClaim(claim, files)))).flat();
  const folderAt = memoized(async (path: string) => folderOf(await keyLiteral(path, files), files));
  const keyings = await Promise.allSettled(
    paths.map(async (path) => {
      // Keying a file by its folder takes a fifth again. Only a write goes through a symlink.
      const stats = await lstat(path).catch(() => null);
      const isItself = stats?.isFile() || (stats?.isSymbolicLink() && change !== "write");
      if (!isItself) return keyLiteral(path, files);
      return (await folderAt(dirname(path)))(basename(path), "file");
    }),
  );
  const table = claims.catchUp();
  for (const file of keyings.flatMap((one) => (one.status === "fulfilled" ? one.value : []))) {
    for (const holding of table.holdersOf(file).filter(isOthers)) {
      // If the line gets a claim that overlaps this one, this one has ended by then.
      if (taken.some((claim) => overlaps(claim, holding))) continue;
      // A thread may reset, or remove, a worktree in which the holder does not work.
      const isHere = holding.extent?.worktree === file.extent?.worktree;
      if (!isHere && (change === "reset" || pathOf(file) === file.extent?.worktree)) continue;
      const hit = await partUnder(holding, file, files);
      if (hit) return wording(hit, holding, call);
    }
  }
  const failed = keyings.find((one) => one.status === "rejected");
  if (failed) throw failed.reason;
  return null;
}

const pathOf = ({ spelled }: Resource): string => spelled.slice("path:".length);

/** A word that names no path is left out. */
async function keyClaim({ resource, cwd }: Claimed, files: CallerFiles): Promise<Resource[]> {
  try {
    const parsed = parseResource(resource, null);
    return "key" in parsed ? [] : [await keyTypedPath(parsed, { ...files, cwd })];
  } catch {
    return [];
  }
}

function keyLiteral(path: string, files: CallerFiles): Promise<Resource> {
  return keyPath({ spelled: `path:${path}`, path }, files, "literal");
}

/** Keys what is in a directory, by its name. */
type Folder = (name: string, shape: "file" | "directory") => Resource;

async function folderOf(directory: Resource, files: CallerFiles): Promise<Folder> {
  const foldsCase = await files.foldsCase(pathOf(directory));
  return (name, shape): Resource => ({
    key: `${directory.key}/${foldsCase ? name.normalize().toLowerCase() : name}`,
    spelled: `${directory.spelled.replace(/\/$/, "")}/${name}`,
    extent: { shape, worktree: directory.extent?.worktree },
  });
}

/** A glob overlaps every directory that might have a match, so a directory is searched for one. */
async function partUnder(
  holding: Holding,
  file: Resource,
  files: CallerFiles,
): Promise<Resource | undefined> {
  if (holding.extent?.shape !== "glob" || file.extent?.shape !== "directory") return file;
  const folder = await folderOf(file, files);
  for (const entry of await readdir(pathOf(file), { withFileTypes: true }).catch(() => [])) {
    const child = folder(entry.name, entry.isDirectory() ? "directory" : "file");
    const hit = overlaps(holding, child) && (await partUnder(holding, child, files));
    if (hit) return hit;
  }
  return undefined;
}

function wording(file: Resource, holding: Holding, call: ClaimCall): string {
  const { owner, expiresAt } = holding;
  const isAround = holding.key.startsWith(`${file.key}/`);
  const where = isAround ? `has ${oneLine(pathOf(holding))} in it, which is` : "is";
  const target = { resource: file, shared: false };
  const claim = claimCommand(call, target, { reason: "edit", wait: true });
  return (
    `${oneLine(pathOf(file))} ${where} under ${owner}'s claim until ${timestamp(expiresAt)}. ` +
    `To wait your turn: ${claim}. ` +
    `To ask: ${call.caller.program} question --to ${owner} --ref ${shellWord(file.spelled)} --ask '<what you need>'`
  );
}

function memoized<Rest extends unknown[], T>(
  work: (path: string, ...rest: Rest) => T,
): typeof work {
  const answers = new Map<string, T>();
  return (path: string, ...rest: Rest): T => {
    const answer = answers.get(path) ?? work(path, ...rest);
    answers.set(path, answer);
    return answer;
  };
}
