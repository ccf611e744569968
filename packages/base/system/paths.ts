import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";

// The `bus` executable loads this on every call, so anything rarely needed is loaded late.

/** Unix sockets' paths are cut off past about this many bytes, without an error. */
const LONGEST_SOCKET_PATH = 100;

/** No shell expands the `~` of a variable that is quoted, or set in a program's settings. */
function absolute(path: string, env: NodeJS.ProcessEnv): string {
  const userHome = (): string => env.HOME || process.getBuiltinModule("node:os").homedir();
  return resolve(path.replace(/^~(?=\/|$)/, userHome));
}

function stateDirectory(name: string, env: NodeJS.ProcessEnv): string {
  return join(absolute(env.XDG_STATE_HOME || "~/.local/state", env), name);
}

export function busHome(env: NodeJS.ProcessEnv = process.env): string {
  return env.BUS_HOME ? absolute(env.BUS_HOME, env) : stateDirectory("bus", env);
}

export function defaultRelayData(env: NodeJS.ProcessEnv = process.env): string {
  return stateDirectory("bus-relay", env);
}

export function homeSocket(home: string): string {
  return socketPath(home, "bus.sock");
}

/** A socket in `directory`, reached through a short private link when its path is too long. */
export function socketPath(directory: string, name: string): string {
  const path = join(directory, name);
  if (Buffer.byteLength(path) <= LONGEST_SOCKET_PATH) return path;
  const fs = process.getBuiltinModule("node:fs");
  const uid = process.getuid?.();
  const links = `/tmp/bus-${uid}`;
  fs.mkdirSync(links, { recursive: true, mode: 0o700 });
  const found = fs.lstatSync(links);
  if (found.uid !== uid || !found.isDirectory() || (found.mode & 0o077) !== 0) {
    throw new Error(
      `${directory} is too long for a socket, and ${links} is not private. Use a shorter path`,
    );
  }
  const hash = process.getBuiltinModule("node:crypto").hash("sha256", directory);
  const link = join(links, hash.slice(0, 24));
  try {
    fs.symlinkSync(directory, link);
  } catch (error) {
    if (!fs.lstatSync(link, { throwIfNoEntry: false })) throw error;
  }
  return join(link, name);
}

export function isStdin(name: string): boolean {
  return name === "-" || name === "/dev/stdin";
}

/** Whether a file's name means something else in every process, as that of `<(…)` does. */
export function isDescriptor(name: string): boolean {
  return isStdin(name) || /^\/(?:dev|proc\/self)\/fd\/\d+$/.test(name);
}

/** Every program of this name on PATH, in the order that a shell tries them. */
export function onPath(name: string): string[] {
  const directories = (process.env.PATH ?? "").split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, name)).filter(existsSync);
}
