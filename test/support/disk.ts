import { execFileSync } from "node:child_process";
import { closeSync, mkdirSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { systemCodeOf } from "../../packages/base/core/errors.ts";

/** A command prefix that gives a program mounts of its own. It needs Linux, but not root. */
export const OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"];

const ROOMY = "size=4g";
const mount = (...args: string[]) => execFileSync("mount", args);

/** A file system that can really run out of space. The process must run under `OWN_MOUNTS`. */
export class Disk {
  constructor(readonly path: string) {
    mkdirSync(path, { recursive: true });
    mount("-t", "tmpfs", "-o", `${ROOMY},mode=700`, "tmpfs", path);
  }

  /** Shrinks it to little more than it holds, and takes the rest. */
  fill() {
    const usedKb = execFileSync("df", ["--output=used", this.path]).toString().split("\n")[1];
    mount("-o", `remount,size=${Number(usedKb) + 32 * 1024}k`, this.path);
    takeAllSpace(join(this.path, "filler"));
  }

  free() {
    rmSync(join(this.path, "filler"), { force: true });
    mount("-o", `remount,${ROOMY}`, this.path);
  }

  unmount() {
    execFileSync("umount", ["--lazy", this.path]);
  }
}

/** Only for a small file system of the test's own. */
export function takeAllSpace(file: string) {
  const descriptor = openSync(file, "w");
  const block = Buffer.alloc(1024 * 1024);
  try {
    for (let megabytes = 0; megabytes < 256; megabytes++) writeSync(descriptor, block);
    throw new Error(`${file} is not on a small file system`);
  } catch (error) {
    if (systemCodeOf(error) !== "ENOSPC") throw error;
  } finally {
    closeSync(descriptor);
  }
}
