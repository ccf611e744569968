import { lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { attempt } from "../../base/core/errors.ts";
import type { Change } from "../../base/protocol/operations/agents.ts";
import { type Arguments, readArguments, type Valued } from "./flags.ts";
import { patchedFiles } from "./patch.ts";
import { gitIn } from "./queries.ts";
import { isKnown, programOf, UNKNOWN, valuesOf, type Word } from "./words.ts";

// Which files a command changes.

export type Changes = Partial<Record<Change, string[]>>;

/** What a command is given beside its arguments. */
export interface Context {
  cwd: string | null;
  /** The agent's own directory, in which the line starts. */
  start: string;
  stdin: Word | undefined;
  /** The file that its input is redirected from. */
  stdinFile: Word | undefined;
  /** The files that the line has written by then, where it shows their text. */
  texts: Map<string | undefined, string>;
}

interface FileAct {
  valued?: Valued;
  changes(args: Arguments, context: Context): Changes;
}

const TARGET = { "target-directory": "t", suffix: "S" };

const writesOperands = (valued: Valued = {}): FileAct => ({
  valued,
  changes: ({ positionals }, { cwd }) => ({
    write: valuesOf(positionals).filter((path) => !isDirectory(path, cwd)),
  }),
});
const writesOutput = (valued: Valued, flag: string): FileAct => ({
  valued,
  changes: ({ flags }) => ({ write: valuesOf(flags.get(flag)).filter((path) => path !== "-") }),
});
const removes: FileAct = {
  changes: ({ positionals }, { cwd }) => ({
    replace: valuesOf(positionals).filter((path) => !isKnown(path) || exists(path, cwd)),
  }),
};
const appliesPatch: FileAct = {
  changes: ({ positionals: [patch] }, context) => ({
    write: patchedFiles(patch?.text ?? patchText([], context)),
  }),
};
const sed: FileAct = { valued: { expression: "e", file: "f" }, changes: editedInPlace };
const awk: FileAct = {
  valued: { include: "i", file: "f", assign: "v", "field-separator": "F" },
  changes: (args) => (args.flags.get("include")?.text === "inplace" ? scripted(args) : {}),
};

export const moves: FileAct = {
  valued: TARGET,
  changes: (args, { cwd }) => ({ replace: transfers(args, cwd).flat() }),
};

export const FILE_ACTS = new Map<string, FileAct>(
  Object.entries<FileAct>({
    apply_patch: appliesPatch,
    applypatch: appliesPatch,
    awk,
    cp: { valued: TARGET, changes: (args, { cwd }) => ({ write: copies(args, cwd) }) },
    curl: writesOutput({ output: "o", header: "H", data: "d", request: "X" }, "output"),
    dd: {
      changes: ({ positionals }) => ({
        write: valuesOf(positionals).flatMap((operand) => /^of=(.+)/.exec(operand)?.[1] ?? []),
      }),
    },
    gawk: awk,
    gsed: sed,
    install: {
      valued: { ...TARGET, mode: "m", owner: "o", group: "g" },
      changes: (args, { cwd }) => (args.has("d") ? {} : { replace: copies(args, cwd) }),
    },
    ln: {
      valued: TARGET,
      changes(args, { cwd }): Changes {
        // With `-n`, a link to a directory is itself replaced.
        const [last = ""] = valuesOf(args.positionals.at(-1));
        const isLink = attempt(() => readlinkSync(absolute(last, cwd) ?? "")) !== undefined;
        if (isLink && args.has("n", "h")) return { replace: [last] };
        return { replace: transfers(args, cwd).map(([, to]) => to) };
      },
    },
    mv: moves,
    patch: {
      valued: { strip: "p", input: "i", directory: "d", output: "o" },
      changes({ positionals: [file], flags, has }, context): Changes {
        if (has("dry-run")) return {};
        if (file || has("output")) return { write: valuesOf(flags.get("output") ?? file) };
        const [directory = "."] = valuesOf(flags.get("directory"));
        const files = diffedFiles(valuesOf(flags.get("input")), flags.get("strip"), context);
        return { write: files.map((name) => join(directory, name)) };
      },
    },
    perl: {
      valued: { expression: "e", file: "E", module: "M", include: "I" },
      // Without a script among the flags, `-i` is a script file's own argument.
      changes: (args) => (args.has("expression", "file") ? editedInPlace(args) : {}),
    },
    rm: removes,
    rsync: {
      valued: { rsh: "e", exclude: null, include: null, filter: "f" },
      changes: (args, { cwd }) =>
        args.has("n", "dry-run") ? {} : { write: copies(args, cwd, /\/\.?$/) },
    },
    sed,
    shred: writesOperands({ iterations: "n", size: "s" }),
    sort: writesOutput({ output: "o", key: "k", "field-separator": "t" }, "output"),
    sponge: writesOperands(),
    tee: writesOperands(),
    touch: writesOperands({ date: "d", reference: "r", stamp: "t" }),
    truncate: writesOperands({ size: "s", reference: "r" }),
    unlink: removes,
    wget: writesOutput({ "output-document": "O" }, "output-document"),
    yq: { changes: editedInPlace },
  }),
);

export function changesOf([name, ...words]: Word[], context: Context): Changes {
  const act = FILE_ACTS.get(programOf(name));
  const args = act && readArguments(words, act.valued ?? {});
  return act && args && !args.has("help") ? act.changes(args, context) : {};
}

/** Undefined for a path that starts with what is unknown. */
export function absolute(path: string, cwd: string | null): string | undefined {
  const isUnknown = path === "" || path.startsWith(UNKNOWN.text) || (!cwd && path[0] !== "/");
  return isUnknown ? undefined : resolve(cwd ?? "/", path);
}

function editedInPlace(args: Arguments): Changes {
  return args.has("i", "in-place", "inplace") ? scripted(args) : {};
}

/** The first operand is the script, unless a flag gives that. */
function scripted({ positionals, has }: Arguments): Changes {
  // The `sed` of macOS takes the backup's suffix, mostly an empty one, as a word.
  const operands = positionals.filter(({ text }) => text !== "");
  return { write: valuesOf(has("expression", "file") ? operands : operands.slice(1)) };
}

function exists(path: string, cwd: string | null): boolean {
  return attempt(() => lstatSync(absolute(path, cwd) ?? "")) !== undefined;
}

function isDirectory(path: string, cwd: string | null): boolean {
  return attempt(() => statSync(absolute(path, cwd) ?? "").isDirectory()) ?? false;
}

/** Each source of a command such as `cp`, with the name that it gets. `spills`: it gives its content. */
function transfers(
  { positionals, flags, has }: Arguments,
  cwd: string | null,
  spills: RegExp = /(?:^|\/)\.$/,
): [from: string, to: string][] {
  const directory = flags.get("target-directory");
  const operands = valuesOf(positionals);
  // In a loop the last word has many values. In `mv a{,.bak}` it is the only word.
  const last = positionals.length > 1 ? valuesOf(positionals.at(-1)) : operands.slice(1).slice(-1);
  const targets = directory ? valuesOf(directory) : last;
  const sources = directory ? operands : operands.slice(0, operands.length - last.length);
  const goesInto = (to: string): boolean =>
    !has("T", "no-target-directory") && (to.endsWith("/") || isDirectory(to, cwd));
  return sources.flatMap((from, index): [string, string][] => {
    const to = targets[index] ?? targets[0];
    if (to === undefined) return [];
    return [[from, goesInto(to) && !spills.test(from) ? `${to}/${basename(from)}` : to]];
  });
}

/** A directory that is copied onto another changes only the files that it has itself. */
function copies(args: Arguments, cwd: string | null, spills?: RegExp): string[] {
  const sparesFiles = args.has("n", "no-clobber", "ignore-existing");
  const onto = (from: string, to: string): string[] => {
    if (!isDirectory(to, cwd)) return sparesFiles && exists(to, cwd) ? [] : [to];
    const names = attempt(() => readdirSync(absolute(from, cwd) ?? "")) ?? [];
    return names.flatMap((name) => onto(join(from, name), join(to, name)));
  };
  return transfers(args, cwd, spills).flatMap(([from, to]) =>
    args.has("delete") ? to : onto(from, to),
  );
}

/** What is in `patches`, or else on the command's input. */
function patchText(patches: string[], { cwd, stdin, stdinFile, texts }: Context): string {
  const read = (file: string): string | undefined =>
    attempt(() => (statSync(file).isFile() ? readFileSync(file, "utf8") : undefined));
  const files = [...patches, ...valuesOf(stdinFile)].flatMap((one) => absolute(one, cwd) ?? []);
  return files.map((file) => texts.get(file) ?? read(file) ?? "").join("") || (stdin?.text ?? "");
}

/** The files in unified diffs. */
export function diffedFiles(
  patches: string[],
  strip: Word | undefined,
  context: Context,
): string[] {
  const list = ["apply", "--numstat", "-z", "--recount", `-p${valuesOf(strip)[0] ?? 1}`];
  const [git, text] = [gitIn("/"), patchText(patches, context)];
  // Each way round, for both names of a moved file. Outside a repository, git leaves none out.
  return [list, [...list, "-R"]]
    .flatMap((args) => git(args, text))
    .map((line) => line.replace(/^\S+\t\S+\t/, ""));
}
