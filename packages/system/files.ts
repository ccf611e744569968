import {
  closeSync,
  fsyncSync,
  linkSync,
  openSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { systemCodeOf } from "../core/errors.ts";

/** Writes a private file whole or not at all, and syncs it. With "keep", an existing file wins. */
export function writeDurably(
  file: string,
  content: string | Uint8Array,
  existing: "replace" | "keep" = "replace",
): void {
  const draft = `${file}.${crypto.randomUUID()}.tmp`;
  try {
    writeFileSync(draft, content, { mode: 0o600, flush: true });
    if (existing === "replace") renameSync(draft, file);
    else linkSync(draft, file);
  } catch (error) {
    if (systemCodeOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft, { force: true });
  }
  const directory = openSync(dirname(file), "r");
  try {
    fsyncSync(directory);
  } finally {
    closeSync(directory);
  }
}
