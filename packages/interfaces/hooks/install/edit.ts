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
import { BusError, messageOf, systemCodeOf } from "../../../base/core/index.ts";
import { writeDurably } from "../../../base/system/index.ts";

export const MARK = "Added by `bus install`";
/** What a file that is all ours says of itself. */
export const OVERWRITTEN = `${MARK}, which overwrites it.`;

/** What `bus install` adds to one file. Null stands for no file. */
export interface Addition {
  file: string;
  what: string;
  /** For a file that we create. */
  mode?: number;
  /** What the file has when it holds nothing. If only that is left of it, it is removed. */
  empty?: string;
  add(text: string | null): string | null;
  /** By default, the lines that have `MARK` go. */
  remove?(text: string): string | null;
}

export interface PlannedEdit {
  addition: Addition;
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

export function plan(addition: Addition, installed: boolean): PlannedEdit {
  const { file, empty = null, add, remove = withoutMarked } = addition;
  const before = readIfThere(file);
  if (installed) return { addition, before, after: add(before) };
  const rest = before === null ? null : remove(before);
  // To remove a link would break the user's set-up, and leave our lines in the file behind it.
  const goes = rest !== before && rest === empty && !isLink(file);
  return { addition, before, after: goes ? null : rest };
}

function isLink(file: string): boolean {
  return lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
}

/** Unlike `realpath`, this follows a link to a file that is not there yet. */
function targetOf(file: string): string {
  return isLink(file) ? targetOf(resolve(realpathSync(dirname(file)), readlinkSync(file))) : file;
}

/** A file keeps its mode, and a link to it stays a link. */
export function apply({ addition: { file, mode = 0o644 }, before, after }: PlannedEdit): void {
  if (after === before) return;
  try {
    if (after === null) return rmSync(file);
    const target = targetOf(file);
    const kept = before === null ? mode : statSync(target).mode;
    mkdirSync(dirname(target), { recursive: true });
    writeDurably(target, after);
    chmodSync(target, kept);
  } catch (error) {
    const why = `cannot write ${file}: ${messageOf(error)}`;
    throw new BusError("invalid", `${why}. Put that right, then run this again`);
  }
}

export function withoutMarked(text: string): string {
  return text.replace(/[^\n\uFEFF]+\n?/g, (line) => (line.includes(MARK) ? "" : line));
}

/** A file that is all ours, and says so with `MARK`. */
export function wholeFile(file: string, what: string, text: () => string): Addition {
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
