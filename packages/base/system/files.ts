import { once } from "node:events";
import {
  chmodSync,
  closeSync,
  fsyncSync,
  linkSync,
  openSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import type { Server } from "node:net";
import { dirname } from "node:path";
import { attempt, systemCodeOf } from "../core/index.ts";

/** Writes a private file whole or not at all, and syncs it. With "keep", an existing file wins. */
export function writeDurably(
  file: string,
  content: string | Uint8Array,
  existing: "replace" | "keep" = "replace",
): void {
  fillDurably(file, (draft) => writeFileSync(draft, content), existing);
}

/** The same, for content that `fill` puts in the empty file that it is given. */
export function fillDurably(
  file: string,
  fill: (draft: string) => void,
  existing: "replace" | "keep" = "replace",
): void {
  const draft = `${file}.${crypto.randomUUID()}.tmp`;
  try {
    writeFileSync(draft, "", { mode: 0o600 });
    fill(draft);
    sync(draft);
    if (existing === "replace") renameSync(draft, file);
    else linkSync(draft, file);
  } catch (error) {
    if (existing === "replace" || systemCodeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  sync(dirname(file));
}

/** Undefined when there is no such file within reach. */
export function inodeOf(path: string): number | undefined {
  return attempt(() => statSync(path).ino);
}

function sync(path: string): void {
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/** Listens on a Unix socket. The caller holds a lock, so a socket found there is a dead one's. */
export async function listenPrivately(server: Server, path: string): Promise<void> {
  rmSync(path, { force: true });
  server.listen({ path, backlog: 4096 });
  await once(server, "listening");
  chmodSync(path, 0o600);
}
