import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt, BusError, excerpt, shellWord, unquote } from "../../packages/base/core/index.ts";
import {
  GROUPS,
  POSITION_IN_FILE,
  REPOSITORY,
  type Resource,
  type UnkeyedPath,
} from "../../packages/base/core/resources/index.ts";
import type { CallerFiles } from "./caller-files.ts";
import { keyPath, locate } from "./path-key.ts";

// A path that does not exist can be claimed, so a mistyped one would be held and protect nothing.
// Whatever exists is taken as it is. Any other path is read as its writer meant it, or refused.

const MARKDOWN_LINK = /^\[.*\]\((.+)\)$/;
/** A backslash that escapes nothing in a glob. */
const WINDOWS_SEPARATOR = /\\(?:[\w.]|\*[*.])/;
const SEPARATORS = /[\s,;|、，；]+/;
/** A separator or a quote right after an extension, a `*` or a `/`: a second path probably follows. */
const RUNS_ON = /(?:\.[a-z]\w*|[*/])[\s,;|:#"'`”’、，；]/i;
/** JSON's list, or a path in brackets. As a glob it would match a name of one character. */
const IN_BRACKETS = /^\[[^\]]*(?:[/,"']|\w\.\w)[^\]]*\]$/;
/** A path in full, but for its `/` or for a host in front. In `logs/10:30` the colon is part of a time. */
const NEARLY_SHARED = RegExp(`^${GROUPS}(${REPOSITORY}):(?!\\d+\\b)/?(.*)$`, "su");
const IF_NEW = "If it is one name, create it first";
/** A run of the characters that most paths are made of. */
const PLAIN_PATH = /[\p{L}\p{M}\p{N}_./+~=-]+/gu;

/**
 * Keys a path as people, editors and agents write it. One that somebody holds or waits for is as
 * good as one that exists: its file may have been deleted since, or be in another worktree.
 */
export async function keyTypedPath(
  typed: UnkeyedPath,
  files: CallerFiles,
  isClaimed: (key: string) => boolean = (): boolean => false,
): Promise<Resource> {
  const isKnown = ({ key, extent }: Resource): boolean =>
    extent?.shape === "file" || extent?.shape === "directory" || isClaimed(key);
  const literal = await keyPath(typed, files).catch(() => undefined);
  if (literal && isKnown(literal)) return literal;

  const path = await undecorated(typed.path, files);
  const resource = (path === typed.path && literal) || (await keyPath({ ...typed, path }, files));
  const doubt = isKnown(resource) ? undefined : await doubtAbout(path, resource, files);
  if (doubt === undefined) return resource;
  throw new BusError("invalid", `${excerpt(typed.path)} does not exist, and ${doubt}`);
}

/** For a shared path that is written in full, of which no file says that it is one name. */
export function refuseList({ key, spelled }: Resource): void {
  const ungrouped = key
    .replace(/^path:[^:]*:\//, "")
    .replace(/\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\}/g, "_");
  if (!/[,;]/.test(ungrouped) && !RUNS_ON.test(ungrouped)) return;
  const remedy = "Write {a,b} for both. If it is one name, claim it from a clone that has it";
  throw new BusError("invalid", `${excerpt(spelled)} reads as more than one path. ${remedy}`);
}

/** How many names at the end of a path do not exist. */
function missingOf(path: string, files: CallerFiles): Promise<number> {
  return locate(path, files).then(
    ({ missing }) => missing.length,
    () => Number.POSITIVE_INFINITY,
  );
}

async function exists(path: string, files: CallerFiles): Promise<boolean> {
  return (await missingOf(path, files)) === 0;
}

async function undecorated(typed: string, files: CallerFiles): Promise<string> {
  let path = unquote(typed)
    .replace(MARKDOWN_LINK, "$1")
    .replace(/\{.*\}/, (braces) => braces.replace(/(?<=[{,]) +| +(?=[,}])/g, ""));
  path = WINDOWS_SEPARATOR.test(path)
    ? path.replaceAll("\\", "/")
    : path.replace(/\\([ ()&'])/g, "$1");
  // In `logs/10:30` the digits are part of the name.
  const file = path.replace(POSITION_IN_FILE, "");
  if (file !== path && (/\.[a-z]\w*$/i.test(file) || (await exists(file, files)))) path = file;
  if (/^file:\//i.test(path)) path = attempt(() => fileURLToPath(path)) ?? path;
  const [, first] = /^@(\/?[^/]+)/.exec(path) ?? [];
  const isMention = first && !(await exists(`@${first}`, files)) && (await exists(first, files));
  return isMention ? path.slice(1) : path;
}

function write(meant: string): string {
  return `Write ${shellWord(`path:${meant}`)}`;
}

/** Why a path that does not exist is unlikely to name a file that is yet to be made. */
async function doubtAbout(
  path: string,
  { extent }: Resource,
  files: CallerFiles,
): Promise<string | undefined> {
  const { missing } = await locate(path, files);
  if (missing[0] === path.split("/")[0]) {
    if (/^[a-z][\w+.-]*:\//i.test(path)) return "is a URL or another machine's. Write a path here";
    const [, repository, within] = NEARLY_SHARED.exec(path) ?? [];
    if (repository)
      return `reads as a path of a repository. ${write(`${repository}:/${within}`)}. ${IF_NEW}`;
    if (/^(?:\$|%\w+%|~\w)/.test(path)) return "no shell expanded it. Write it in full";
    if (/^@[^(]/.test(path)) {
      return `its @ may be a mention. ${write(path.slice(1))}, or ${shellWord(`path:./${path}`)} to keep it`;
    }
  }

  if (await isList(path, missing.join("/"), files)) {
    return `reads as more than one path. Claim each by itself, or all as path:{a,b}. ${IF_NEW}`;
  }

  const { cwd } = files;
  const elsewhere = posix.isAbsolute(path) ? path.slice(1) : cwd && posix.join(cwd, path);
  if (elsewhere && (await missingOf(elsewhere, files)) < missing.length) {
    return posix.isAbsolute(path)
      ? `a leading / is the root of the machine. ${write(elsewhere)}`
      : `paths are read from the root of the repository, not from where you are. ${write(elsewhere)}`;
  }
  const meant = extent?.shape === "glob" ? undefined : await existingIn(path, files);
  return meant && `${excerpt(meant)} does. ${write(meant)}. ${IF_NEW}`;
}

async function isList(path: string, missing: string, files: CallerFiles): Promise<boolean> {
  const ungrouped = (text: string): string => text.replace(/\{.*\}|\(.*\)|\[.*\]/g, "_");
  if (IN_BRACKETS.test(path) || RUNS_ON.test(ungrouped(missing))) return true;
  if (!SEPARATORS.test(ungrouped(missing))) return false;
  const parts = ungrouped(path).split(SEPARATORS).filter(Boolean);
  return (await exists(parts[0] ?? "", files)) || (await exists(parts.at(-1) ?? "", files));
}

/** What exists, and is `path` but for a slip or for something stuck to either end. */
async function existingIn(path: string, files: CallerFiles): Promise<string | undefined> {
  // Takes off a diff's `a/`, Go's `/...`, a full stop, and a URL's escapes.
  const tidied = path.replace(/^[ab]\/|\/\.\.\.$|(?<=\w)[.!]$/, "");
  const decoded = attempt(() => decodeURI(tidied)) ?? tidied;
  if (decoded !== path && (await exists(decoded, files))) return decoded;
  const runs = path.match(PLAIN_PATH) ?? [];
  // In `app/(site)/README.md`, the last run is no path from the root.
  for (const run of new Set([runs[0], runs.at(-1)?.startsWith("/") ? undefined : runs.at(-1)])) {
    if (run === undefined || run === path) continue;
    const place = await locate(run, files).catch(() => undefined);
    if (place?.missing.length === 0 && place.found?.shape === "file") return run;
  }
  return undefined;
}
