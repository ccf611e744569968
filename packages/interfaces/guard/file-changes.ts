import { lstatSync, readdirSync, readFileSync, type Stats, statSync } from "node:fs";
import { basename, join } from "node:path";
import { attempt } from "../../base/core/index.ts";
import type { FileChange } from "../../base/protocol/index.ts";
import { gitIn } from "./queries.ts";
import { absolute, type Shell } from "./shell.ts";
import { patchedFiles } from "./tools.ts";
import {
  type Arguments,
  entryOf,
  isKnown,
  programOf,
  readArguments,
  valuesOf,
  type Word,
} from "./words.ts";

// Which files a command changes.

export type FileChanges = Partial<Record<FileChange, string[]>>;

/** How to read one command: its flags that take a value, and what its arguments then change. */
export interface FileRule<Place = Shell> {
  valued: string;
  changes(args: Arguments, place: Place): FileChanges;
}

const rule = (valued: string, changes: FileRule["changes"]): FileRule => ({ valued, changes });

const TARGET = "t/target-directory S/suffix";

const sed = rule("e/expression f/file", editedInPlace);
const awk = rule("i/include f/file v/assign F/field-separator", (args) =>
  args.flags.get("include")?.text === "inplace" ? editedByScript(args) : {},
);
const removes = rule("", ({ operands }, shell) => ({
  replace: valuesOf(operands).filter((path) => !isKnown(path) || entryAt(path, shell)),
}));
const applyPatch = rule("", ({ operands: [patch] }, shell) => ({
  write: patchedFiles(patch?.text ?? patchText([], shell)),
}));
export const mv = rule(TARGET, (args, shell) => ({ replace: transfers(args, shell).flat() }));

export const FILE_RULES: Record<string, FileRule> = {
  apply_patch: applyPatch,
  applypatch: applyPatch,
  awk,
  cp: rule(TARGET, (args, shell) => ({ write: copies(args, shell) })),
  curl: rule("o/output H/header d/data X/request", writesOutput),
  dd: rule("", ({ operands }) => ({
    write: valuesOf(operands).flatMap((operand) => /^of=(.+)/.exec(operand)?.[1] ?? []),
  })),
  gawk: awk,
  gsed: sed,
  install: rule(`${TARGET} m/mode o/owner g/group`, (args, shell) =>
    args.has("d") ? {} : { replace: copies(args, shell) },
  ),
  ln: rule(TARGET, (args, shell) => {
    // With `-n`, a link to a directory is itself replaced.
    const [last = ""] = valuesOf(args.operands.at(-1));
    if (entryAt(last, shell)?.isSymbolicLink() && args.has("n", "h")) return { replace: [last] };
    return { replace: transfers(args, shell).map(([, to]) => to) };
  }),
  mv,
  patch: rule("p/strip i/input d/directory o/output", ({ operands: [file], flags, has }, shell) => {
    if (has("dry-run")) return {};
    if (file || has("output")) return { write: valuesOf(flags.get("output") ?? file) };
    const [directory = "."] = valuesOf(flags.get("directory"));
    const files = diffedFiles(valuesOf(flags.get("input")), flags.get("strip"), shell);
    return { write: files.map((name) => join(directory, name)) };
  }),
  // Without a script among the flags, `-i` is a script file's own argument.
  perl: rule("e/expression E/file M/module I/include", (args) =>
    args.has("expression", "file") ? editedInPlace(args) : {},
  ),
  rm: removes,
  rsync: rule("e/rsh exclude include f/filter", (args, shell) =>
    args.has("n", "dry-run") ? {} : { write: copies(args, shell, /\/\.?$/) },
  ),
  sed,
  shred: rule("n/iterations s/size", writesOperands),
  sort: rule("o/output k/key t/field-separator", writesOutput),
  sponge: rule("", writesOperands),
  tee: rule("", writesOperands),
  touch: rule("d/date r/reference t/stamp", writesOperands),
  truncate: rule("s/size r/reference", writesOperands),
  unlink: removes,
  wget: rule("O/output-document", writesOutput),
  yq: rule("", editedInPlace),
};

export function fileChangesOf([name, ...words]: Word[], shell: Shell): FileChanges {
  const found = entryOf(FILE_RULES, programOf(name));
  const args = found && readArguments(words, found.valued);
  return args && !args.has("help") ? found.changes(args, shell) : {};
}

function writesOperands({ operands }: Arguments, shell: Shell): FileChanges {
  return { write: valuesOf(operands).filter((path) => !isDirectory(path, shell)) };
}

function writesOutput({ flags }: Arguments): FileChanges {
  const outputs = valuesOf(flags.get("output"), flags.get("output-document"));
  return { write: outputs.filter((path) => path !== "-") };
}

function editedInPlace(args: Arguments): FileChanges {
  return args.has("i", "in-place", "inplace") ? editedByScript(args) : {};
}

/** The first operand is the script, unless a flag gives that. */
function editedByScript({ operands, has }: Arguments): FileChanges {
  // The `sed` of macOS takes the backup's suffix, mostly an empty one, as a word.
  const words = operands.filter(({ text }) => text !== "");
  return { write: valuesOf(has("expression", "file") ? words : words.slice(1)) };
}

function entryAt(path: string, { cwd }: Shell): Stats | undefined {
  return attempt(() => lstatSync(absolute(path, cwd) ?? ""));
}

function isDirectory(path: string, { cwd }: Shell): boolean {
  return attempt(() => statSync(absolute(path, cwd) ?? "").isDirectory()) ?? false;
}

/**
 * Each source of a command such as `cp`, with the name that it gets. A source that matches
 * `contentOnly` is a directory whose content is copied, without the directory itself.
 */
function transfers(
  { operands, flags, has }: Arguments,
  shell: Shell,
  contentOnly: RegExp = /(?:^|\/)\.$/,
): [from: string, to: string][] {
  const directory = flags.get("target-directory");
  const paths = valuesOf(operands);
  // In a loop the last word has many values. In `mv a{,.bak}` it is the only word.
  const last = operands.length > 1 ? valuesOf(operands.at(-1)) : paths.slice(1).slice(-1);
  const targets = directory ? valuesOf(directory) : last;
  const sources = directory ? paths : paths.slice(0, paths.length - last.length);
  const goesInto = (to: string): boolean =>
    !has("T", "no-target-directory") && (to.endsWith("/") || isDirectory(to, shell));
  return sources.flatMap((from, index): [string, string][] => {
    const to = targets[index] ?? targets[0];
    if (to === undefined) return [];
    return [[from, goesInto(to) && !contentOnly.test(from) ? `${to}/${basename(from)}` : to]];
  });
}

/** A directory that is copied onto another changes only the files that it has itself. */
function copies(args: Arguments, shell: Shell, contentOnly?: RegExp): string[] {
  const sparesFiles = args.has("n", "no-clobber", "ignore-existing");
  const onto = (from: string, to: string): string[] => {
    if (!isDirectory(to, shell)) return sparesFiles && entryAt(to, shell) ? [] : [to];
    const names = attempt(() => readdirSync(absolute(from, shell.cwd) ?? "")) ?? [];
    return names.flatMap((name) => onto(join(from, name), join(to, name)));
  };
  const pairs = transfers(args, shell, contentOnly);
  return pairs.flatMap(([from, to]) => (args.has("delete") ? to : onto(from, to)));
}

/** What is in `patches`, or else on the command's input. */
function patchText(patches: string[], { cwd, stdin, stdinFile, texts }: Shell): string {
  const read = (file: string): string | undefined =>
    attempt(() => (statSync(file).isFile() ? readFileSync(file, "utf8") : undefined));
  const files = [...patches, ...valuesOf(stdinFile)].flatMap((one) => absolute(one, cwd) ?? []);
  return files.map((file) => texts.get(file) ?? read(file) ?? "").join("") || (stdin?.text ?? "");
}

/** The files in unified diffs. */
export function diffedFiles(patches: string[], strip: Word | undefined, shell: Shell): string[] {
  const list = ["apply", "--numstat", "-z", "--recount", `-p${valuesOf(strip)[0] ?? 1}`];
  const [git, text] = [gitIn("/"), patchText(patches, shell)];
  // Each way round, for both names of a moved file. Outside a repository, git leaves none out.
  return [list, [...list, "-R"]]
    .flatMap((args) => git(args, text))
    .map((line) => line.replace(/^\S+\t\S+\t/, ""));
}
