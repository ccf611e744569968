import { lstat, readdir } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { oneLine, shellWord, timestamp } from "../../packages/base/core/index.ts";
import {
  counterpartOf,
  foldName,
  isSharedPath,
  literalPart,
  overlaps,
  parseResource,
  type Resource,
} from "../../packages/base/core/resources/index.ts";
import type { Claimed, Edits } from "../../packages/base/protocol/index.ts";
import { ignore, pause } from "../../packages/base/system/index.ts";
import { type ClaimCall, claimCommand, joinCommands, ownersOf } from "../claim-verbs/index.ts";
import { type CallerFiles, keyPath, keyTypedPath, memoized, remembering } from "../files/index.ts";
import type { MayHold } from "../shared-claims/index.ts";

// Only hooks on this machine ask about files, so their paths are this server's too.

/** How long an edit waits for a server that has just started to hear of shared paths. */
const FIRST_NEWS_MS = 2_000;
const EVERY_PATH: Resource = { key: "path:", spelled: "path:/", extent: { shape: "directory" } };

/** Why the caller may not change these files, or null. */
export async function refusalOfEdits(
  { paths, change, claimed }: Edits,
  call: ClaimCall,
): Promise<string | null> {
  const owners = [...ownersOf(call, false), ...ownersOf(call, true)];
  const isOthers = ({ owner, lapsed }: MayHold): boolean => !lapsed && !owners.includes(owner);
  const { claims, clock, link, shared } = call.services;
  if (link.hasYetToHear)
    await Promise.race([
      link.ready({ isPatient: false }).catch(ignore),
      pause(clock, FIRST_NEWS_MS),
    ]);
  if (!link.config && !claims.catchUp().holdingIndex.someNear(EVERY_PATH, isOthers)) return null;

  // A commit's files share most of their directories. Asking of each once takes a fifth of the time.
  const files = remembering(call.files());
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
  for (const file of keyings.flatMap((one) => (one.status === "fulfilled" ? one.value : []))) {
    const holders = [...claims.catchUp().holdersOf(file), ...shared.lastKnownHolders(file)];
    for (const holding of holders.filter(isOthers)) {
      // If the line gets a claim that overlaps this one, this one has ended by then.
      if (taken.some((claim) => overlaps(claim, holding))) continue;
      // A thread may reset, or remove, a worktree in which the holder does not work.
      if (!worksAt(file, holding) && (change === "reset" || isWorktree(file, holding))) continue;
      const hit = await partUnder(holding, file, files);
      if (hit) return wording(hit, holding, call);
    }
  }
  const failed = keyings.find((one) => one.status === "rejected");
  if (failed) throw failed.reason;
  return null;
}

/** Whether `holding` was claimed from the worktree that `file` is in. */
function worksAt(file: Resource, holding: MayHold): boolean {
  const local = isSharedPath(holding.key) ? counterpartOf(holding) : holding;
  return !!local && local.extent?.worktree === file.extent?.worktree && overlaps(local, file);
}

/** Whether `file` is a whole linked worktree or, against a shared path, a whole clone. */
function isWorktree(file: Resource, holding: MayHold): boolean {
  if (isSharedPath(holding.key)) return file.extent?.counterpart?.key.endsWith("/") ?? false;
  return pathOf(file) === file.extent?.worktree;
}

const pathOf = ({ spelled }: Resource): string => spelled.slice("path:".length);

/** A word that is no resource is left out. */
async function keyClaim({ resource, cwd }: Claimed, files: CallerFiles): Promise<Resource[]> {
  try {
    const parsed = parseResource(resource, null);
    return ["key" in parsed ? parsed : await keyTypedPath(parsed, { ...files, cwd })];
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
  const { worktree, counterpart: shared } = directory.extent ?? {};
  return (name, shape): Resource => ({
    key: `${directory.key}/${foldsCase ? foldName(name) : name}`,
    spelled: `${directory.spelled.replace(/\/$/, "")}/${name}`,
    extent: {
      shape,
      worktree,
      counterpart: shared && { key: `${literalPart(shared)}/${foldName(name)}`, extent: { shape } },
    },
  });
}

/** A glob overlaps every directory that might have a match, so a directory is searched for one. */
async function partUnder(
  holding: MayHold,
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

function wording(file: Resource, holding: MayHold, call: ClaimCall): string {
  const { owner, expiresAt } = holding;
  const shared = isSharedPath(holding.key);
  // A folder above the clone has no shared path, so the holder's stands for it.
  const resource = shared ? (counterpartOf(file) ?? { ...holding, spelled: holding.key }) : file;
  const isAround = holding.key.startsWith(`${literalPart(resource)}/`);
  const where = isAround ? `has ${oneLine(pathOf(holding))} in it, which is` : "is";
  const target = { resource, shared };
  const first = joinCommands(call, target);
  const claim = claimCommand(call, target, { reason: "edit", wait: true });
  const ref = shellWord(shared ? resource.key : file.spelled);
  const question = `${call.caller.program} question --to ${owner} --ref ${ref} --ask '<what you need>'`;
  return (
    `${oneLine(pathOf(file))} ${where} under ${owner}'s claim until ${timestamp(expiresAt)}. ` +
    `To wait your turn: ${[...first, claim].join(" && ")}. ` +
    `To ask: ${[...first, question].join(" && ")}`
  );
}
