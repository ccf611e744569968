import { chmodSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { BusError, messageOf, systemCodeOf } from "../../core/errors.ts";
import { writeDurably } from "../../system/files.ts";

/** Our part of one file. Null stands for no file. */
export interface Part {
  file: string;
  what: string;
  /** For a file that we create. */
  mode?: number;
  add(text: string | null): string;
  remove(text: string): string | null;
}

export interface Edit {
  part: Part;
  before: string | null;
  after: string | null;
}

function read(file: string): string | null {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return null;
    throw new BusError("invalid", `cannot read ${file}: ${messageOf(error)}. Nothing was changed`);
  }
}

export function plan(part: Part, installed: boolean): Edit {
  const before = read(part.file);
  if (installed) return { part, before, after: part.add(before) };
  return { part, before, after: before === null ? null : part.remove(before) };
}

/** A file keeps its mode, and a link to it stays a link. */
export function apply({ part: { file, mode = 0o644 }, before, after }: Edit): void {
  if (after === before) return;
  const target = before === null ? file : realpathSync(file);
  if (after === null) return rmSync(file);
  const kept = before === null ? mode : statSync(target).mode;
  mkdirSync(dirname(target), { recursive: true });
  writeDurably(target, after);
  chmodSync(target, kept);
}

/** A file that is all ours, and says so in `mark`. */
export function wholeFile(file: string, what: string, text: () => string, mark: string): Part {
  return {
    file,
    what,
    add(before: string | null): string {
      if (before === null || before.includes(mark)) return text();
      throw new BusError("conflict", `${file} is not ours. Move it away, then run this again`);
    },
    remove: (before: string): string | null => (before.includes(mark) ? null : before),
  };
}
