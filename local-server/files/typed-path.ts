import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt, BusError } from "../../packages/core/errors.ts";
import type { Resource, UnkeyedPath } from "../../packages/core/resources/resource.ts";
import { excerpt, shellWord, unquote } from "../../packages/core/text.ts";
import type { CallerFiles } from "./caller-files.ts";
import { keyPath, locate } from "./path-key.ts";

// A path that does not exist can be claimed, so a mistyped one would be held and protect nothing.
// Whatever exists is taken as it is. Any other path is read as its writer meant it, or refused.

/** `:12`, `:12:5`, `:12-20`, `#L3-L9`, tsc's `(12,5)` and pytest's `::test_name`. */
const POSITION = /(?::\d+(?:[:-]\d+)*:?|#L\d[\dLC-]*|\(\d+,\d+\):?|::[\w:]+)$/;
const MARKDOWN_LINK = /^\[.*\]\((.+)\)$/;
/** A backslash that escapes nothing in a glob. */
const WINDOWS_SEPARATOR = /\\(?:[\w.]|\*[*.])/;
const SEPARATORS = /[\s,;|]+/;
/** What ends like a whole path, and then goes on. */
const RUNS_ON = /(?:\.[a-z]\w*|[*/])[\s,;|:#"'`”’]/i;

/** Keys a path as people, editors and agents write it. */
export async function keyTypedPath(typed: UnkeyedPath, files: CallerFiles): Promise<Resource> {
  const path = await undecorated(typed.path, files);
  const resource = await keyPath({ ...typed, path }, files);
  const shape = resource.extent?.shape;
  const doubt = shape === "absent" || shape === "glob" ? await doubtAbout(path, files) : undefined;
  if (doubt === undefined) return resource;
  throw new BusError("invalid", `${excerpt(typed.path)} does not exist, and ${doubt}`);
}

/** How many names at the end of a path do not exist. */
function missingOf(path: string, files: CallerFiles): Promise<number> {
  return locate(path, files).then(
    ({ missing }) => missing.length,
    () => Number.POSITIVE_INFINITY,
  );
}

async function undecorated(typed: string, files: CallerFiles): Promise<string> {
  const exists = async (path: string): Promise<boolean> => (await missingOf(path, files)) === 0;
  let path = unquote(typed).replace(MARKDOWN_LINK, "$1");
  path = WINDOWS_SEPARATOR.test(path)
    ? path.replaceAll("\\", "/")
    : path.replace(/\\([ ()&'])/g, "$1");
  // In `logs/10:30` the digits are part of the name.
  const file = path.replace(POSITION, "");
  if (file !== path && (/\.[a-z]\w*$/i.test(file) || (await exists(file)))) path = file;
  if (/^file:\//i.test(path)) path = attempt(() => fileURLToPath(path)) ?? path;
  const [, mentioned] = /^@(\/?[^/]+)/.exec(path) ?? [];
  if (mentioned && !(await exists(`@${mentioned}`)) && (await exists(mentioned))) {
    path = path.slice(1);
  }
  return path === typed || (await exists(typed)) ? typed : path;
}

/** Why a path that does not exist is unlikely to name a file that is yet to be made. */
async function doubtAbout(path: string, files: CallerFiles): Promise<string | undefined> {
  const { missing } = await locate(path, files);
  const write = (meant: string): string => `Write ${shellWord(`path:${meant}`)}`;
  const exists = async (other: string): Promise<boolean> => (await missingOf(other, files)) === 0;

  if (missing[0] === path.split("/")[0]) {
    if (/^[a-z][\w+.-]*:\//i.test(path)) return "is a URL or another machine's. Write a path here";
    if (/^(?:\$[A-Z{(]|%\w+%|~\w)/.test(path)) return "no shell expanded it. Write it in full";
    if (/^@[^(]/.test(path)) {
      return `its @ may be a mention. ${write(path.slice(1))}, or ${shellWord(`path:./${path}`)} to keep it`;
    }
  }

  const outsideBraces = (text: string): string => text.replace(/\{.*\}|\(.*\)|\[.*\]/g, "_");
  const parts = outsideBraces(path).split(SEPARATORS).filter(Boolean);
  const isList =
    RUNS_ON.test(outsideBraces(missing.join("/"))) ||
    (SEPARATORS.test(outsideBraces(missing.join("/"))) &&
      (await Promise.all([parts[0], parts.at(-1)].map((part = "") => exists(part)))).includes(
        true,
      ));
  if (isList) {
    return "reads as more than one path. Claim each by itself, or all as path:{a,b}. If it is one name, create it first";
  }

  const { cwd } = files;
  const elsewhere = posix.isAbsolute(path) ? path.slice(1) : cwd && posix.join(cwd, path);
  if (elsewhere && (await missingOf(elsewhere, files)) < missing.length) {
    return posix.isAbsolute(path)
      ? `a leading / is the root of the machine. ${write(elsewhere)}`
      : `paths are read from the root of the repository, not from where you are. ${write(elsewhere)}`;
  }
  // A side of a diff, or the end of a sentence.
  const trimmed = path.replace(/^[ab]\/|(?<=\w)[.!]$/, "");
  return trimmed !== path && (await exists(trimmed))
    ? `${excerpt(trimmed)} does. ${write(trimmed)}`
    : undefined;
}
