import { constants } from "node:fs";
import { lstat, open, readlink, realpath, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { BusError, messageOf, systemCodeOf } from "../../packages/base/core/index.ts";
import type { CallerFiles, Found } from "./caller-files.ts";

/** The files of a caller on this machine. */
export function nodeFiles(cwd: string | null, userHome: string | null): CallerFiles {
  return { cwd, userHome, machine: null, read, find, foldsCase };
}

/** The files of a caller who is this server's own user. */
export function ownFiles(cwd: string | null = null): CallerFiles {
  return nodeFiles(cwd, homedir());
}

async function read(path: string, maxBytes: number): Promise<Uint8Array> {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Error("it is not a regular file");
    // A file that the kernel makes up has no size.
    const length = Math.min(stats.size || maxBytes, maxBytes);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

async function find(path: string): Promise<Found | null> {
  let isLink = false;
  try {
    // Most paths that are tried do not exist, and this one call shows it.
    const entry = await lstat(path);
    isLink = entry.isSymbolicLink();
    const [realPath, stats] = await Promise.all([realpath(path), isLink ? stat(path) : entry]);
    return { realPath, shape: stats.isDirectory() ? "directory" : "file" };
  } catch (error) {
    const code = systemCodeOf(error);
    if (code === "ENOENT") return isLink ? followDanglingLink(path) : null;
    if (code === "ENOTDIR" || code === "ENAMETOOLONG") return null;
    throw new BusError("invalid", `cannot look at that path: ${messageOf(error)}`);
  }
}

async function followDanglingLink(path: string): Promise<Found | null> {
  const link = await readlink(path).catch(() => null);
  if (link === null) return null;
  const target = resolve(await realpath(dirname(path)), link);
  const parent = await realpath(dirname(target)).catch(() => dirname(target));
  const realPath = join(parent, basename(target));
  return (await followDanglingLink(target)) ?? { realPath, shape: "absent" };
}

async function foldsCase(path: string): Promise<boolean> {
  const name = basename(path);
  const other = name === name.toLowerCase() ? name.toUpperCase() : name.toLowerCase();
  if (other === name) return name !== "" && foldsCase(dirname(path));
  const spellings = [path, join(dirname(path), other)];
  const [real, twin] = await Promise.all(spellings.map((one) => stat(one).catch(() => null)));
  return !!real && real.ino === twin?.ino && real.dev === twin.dev;
}
