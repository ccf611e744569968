import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, resolve } from "node:path";
import { BusError, messageOf, systemCodeOf } from "../../../base/core/errors.ts";
import { writeDurably } from "../../../base/system/files.ts";

export const MARK = "Added by `bus install`";
/** What a file that is all ours says of itself. */
export const OVERWRITTEN = `${MARK}, which overwrites it.`;

/** Our part of one file. Null stands for no file. */
export interface Part {
  file: string;
  what: string;
  /** For a file that we create. */
  mode?: number;
  /** What it reads once our part is out, if the file is somebody's to keep. */
  empty?: string;
  add(text: string | null): string | null;
  remove(text: string): string | null;
}

export interface Edit {
  part: Part;
  before: string | null;
  after: string | null;
}

export function readIfThere(file: string): string | null {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(readFileSync(file));
  } catch (error) {
    if (systemCodeOf(error) === "ENOENT") return null;
    throw new BusError("invalid", `cannot read ${file}: ${messageOf(error)}. Nothing was changed`);
  }
}

export function plan(part: Part, installed: boolean): Edit {
  const before = readIfThere(part.file);
  if (installed) return { part, before, after: part.add(before) };
  if (before === null) return { part, before, after: null };
  // To remove a link would break the user's set-up, and leave our part in the file behind it.
  const emptied = isLink(part.file) ? (part.empty ?? null) : null;
  return { part, before, after: part.remove(before) ?? emptied };
}

function isLink(file: string): boolean {
  return lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
}

/** Unlike `realpath`, this follows a link to a file that is not there yet. */
function targetOf(file: string): string {
  return isLink(file) ? targetOf(resolve(realpathSync(dirname(file)), readlinkSync(file))) : file;
}

/** A file keeps its mode, and a link to it stays a link. */
export function apply({ part: { file, mode = 0o644 }, before, after }: Edit): void {
  if (after === before) return;
  try {
    if (after === null) return rmSync(file);
    const target = targetOf(file);
    const kept = before === null ? mode : statSync(target).mode;
    mkdirSync(dirname(target), { recursive: true });
    writeDurably(target, after);
    chmodSync(target, kept);
  } catch (error) {
    throw new BusError(
      "invalid",
      `cannot write ${file}: ${messageOf(error)}. Put that right, then run this again`,
    );
  }
}

export function withoutMarked(text: string): string {
  return text.replace(/[^\n\uFEFF]+\n?/g, (line) => (line.includes(MARK) ? "" : line));
}

/** A file that is all ours, and says so with `MARK`. */
export function wholeFile(file: string, what: string, text: () => string): Part {
  return {
    file,
    what,
    add(before: string | null): string {
      if (before === null || before.includes(MARK)) return text();
      throw new BusError("conflict", `${file} is not ours. Move it away, then run this again`);
    },
    remove: (before: string): string | null => (before.includes(MARK) ? null : before),
  };
}
