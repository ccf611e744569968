import { posix } from "node:path";
import { BusError, excerpt, LIMITS, messageOf } from "../../packages/base/core/index.ts";
import { bodyTooLong, cleanBody } from "../../packages/base/core/messages/index.ts";
import type { Piped } from "../../packages/base/protocol/index.ts";
import { isDescriptor } from "../../packages/base/system/index.ts";

export interface Found {
  /** With every symlink resolved. */
  realPath: string;
  /** `absent` is the target of a dangling symlink. */
  shape: "file" | "directory" | "absent";
}

/** The file system of a caller, who may be on another machine. Paths are absolute. */
export interface CallerFiles {
  cwd: string | null;
  userHome: string | null;
  /** Tells other machines' paths apart. Null on this server's own. */
  machine: string | null;
  piped?: Piped | undefined;
  /** At most `maxBytes` from the start of a file. */
  read(path: string, maxBytes: number): Promise<Uint8Array>;
  find(path: string): Promise<Found | null>;
  /** Whether names ignore case, where this existing path is. */
  foldsCase(path: string): Promise<boolean>;
}

/** The same files for one short job, which asks about each path only once. */
export function remembering(files: CallerFiles): CallerFiles {
  return { ...files, find: memoized(files.find), read: memoized(files.read) };
}

export function memoized<Rest extends unknown[], T>(
  work: (path: string, ...rest: Rest) => T,
): typeof work {
  const answers = new Map<string, T>();
  return (path: string, ...rest: Rest): T => {
    const answer = answers.get(path) ?? work(path, ...rest);
    answers.set(path, answer);
    return answer;
  };
}

export function expandTilde(path: string, { userHome }: CallerFiles): string {
  if (path !== "~" && !path.startsWith("~/")) return path;
  if (userHome !== null) return userHome + path.slice(1);
  throw new BusError(
    "invalid",
    `your home directory is unknown here, so write ${excerpt(path)} in full`,
  );
}

export function requireCwd({ cwd }: CallerFiles, path: string): string {
  if (cwd !== null) return cwd;
  throw new BusError(
    "invalid",
    `your working directory is unknown, so write ${excerpt(path)} in full`,
  );
}

async function readBytes(files: CallerFiles, typed: string, maxBytes: number): Promise<Uint8Array> {
  const piped = files.piped?.find(({ name }) => name === typed);
  if (piped) return Buffer.from(piped.text);
  if (isDescriptor(typed)) {
    throw new BusError(
      "invalid",
      `${excerpt(typed)} is a pipe, which only a flag of the bus command can read: bb does not forward stdin, and nor does a client. Write the text to a file`,
    );
  }
  const path = expandTilde(typed, files);
  const absolute = posix.isAbsolute(path) ? path : posix.join(requireCwd(files, path), path);
  return files.read(absolute, maxBytes).catch((error: unknown) => {
    throw new BusError("invalid", `cannot read ${excerpt(typed)}: ${messageOf(error)}`);
  });
}

/** A UTF-8 file that the caller named, or null when it is longer than `maxBytes`. */
export async function readText(
  files: CallerFiles,
  typed: string,
  maxBytes: number,
): Promise<string | null> {
  const bytes = await readBytes(files, typed, maxBytes + 1);
  if (bytes.length > maxBytes) return null;
  const notText = (clue: string): BusError =>
    new BusError("invalid", `${excerpt(typed)} is not UTF-8 text${clue}. Save it as UTF-8`);
  // UTF-16 without a BOM is valid UTF-8, full of NULs.
  if (bytes.includes(0)) throw notText(": it has NUL bytes, as UTF-16 does");
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw notText("");
  }
}

/** Four bytes a character, and room for white space around the text, which is trimmed. */
const BODY_BYTES = 4 * LIMITS.bodyChars + 32 * 1024;

export async function readBody(files: CallerFiles, typed: string): Promise<string> {
  const source = `the body file ${excerpt(typed)}`;
  const text = await readText(files, typed, BODY_BYTES);
  if (text === null) throw bodyTooLong(source);
  return cleanBody(text, source);
}
