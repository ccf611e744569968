import { listedBy } from "./queries.ts";
import { absolute, type Shell } from "./shell.ts";
import {
  entryOf,
  joined,
  lazyWord,
  literalWord,
  programOf,
  readArguments,
  UNKNOWN,
  unknownFrom,
  valuesOf,
  type Word,
} from "./words.ts";

/** What a command such as `env` or `bash -c` runs in turn: a script, or a command. */
interface Wrapped {
  runs: string | Word[];
  /** Whether the wrapper succeeds only if that does. */
  sameStatus: boolean;
  /** The directory that it runs in, or null if that is unknown. */
  cwd: string | null;
  /** `NAME=value` words that it adds to the environment. */
  assignments?: Word[];
  /** A script's `$0`, `$1` and `$@`. */
  parameters?: [name: string, value: Word][];
}

interface Wrapper {
  /** Its flags that take the next word, alone or at the end of a cluster such as `-0n`. */
  valued?: RegExp;
  /** The letter of its `--chdir`. */
  chdir?: string;
  /** How many other words come before the command. */
  operands?: number;
  /** It joins the rest into a script for a shell: always, or after such a flag. */
  joins?: true | RegExp;
  /** It runs the command many times or never, or leaves it running. */
  launches?: boolean;
}

const WRAPPERS: Record<string, Wrapper> = {
  builtin: {},
  caffeinate: { valued: /^-[tw]$/ },
  command: {},
  doas: { valued: /^-[uC]$/ },
  env: { valued: /^-[iv]*[uC]$|^--(?:unset|chdir)$/, chdir: "C", joins: /^-S$|^--split/ },
  eval: { joins: true },
  exec: { valued: /^-a$/ },
  flock: { valued: /^-[enosux]*[wE]$|^--timeout$/, operands: 1, joins: /^-c$|^--command$/ },
  nice: { valued: /^-n$|^--adjustment$/ },
  nohup: {},
  parallel: { valued: /^-[jI]$/, launches: true },
  setsid: { launches: true },
  ssh: {
    valued: /^-[46AaCfNnqTtvXxY]*[bcDEeFIiJLlmOopRSWw]$/,
    operands: 1,
    joins: true,
    launches: true,
  },
  stdbuf: { valued: /^-[ioe]$/ },
  sudo: { valued: /^-[AbEHiknPSs]*[CDghpRrTtUu]$|^--(?:user|group|chdir)$/, chdir: "D" },
  time: { valued: /^-[fo]$/ },
  timeout: { valued: /^-[sk]$|^--(?:signal|kill-after)$/, operands: 1 },
  watch: { valued: /^-n$|^--interval$/, joins: true, launches: true },
  xargs: {
    valued: /^-[0oprtx]*[adEILnPs]$|^--(?:max-(?:args|procs|chars)|delimiter|arg-file)$/,
    launches: true,
  },
};

const SHELL = /^(?:(?:ba|da|z|k)?sh|fish)$/;
/** Their arguments are only text, even where that looks like a command. */
const RUNS_NOTHING = /^(?:echo|printf|[ef]?grep|rg|ag|man|tldr|which|type|git|gh|bb|bus|true|:)$/;

/** These run a command on another machine, whose files are not ours. */
export function runsRemotely(name: Word | undefined): boolean {
  return /^(?:ssh|docker(?:-compose)?|podman|kubectl)$/.test(programOf(name));
}

export function unwrap(words: Word[], { stdin, cwd }: Shell): Wrapped | undefined {
  const [name, ...args] = words;
  const program = programOf(name);
  if (SHELL.test(program)) return scriptOf(args, stdin?.text || undefined, cwd);
  if (program === "find") return findAction(words, cwd);
  const wrapper = entryOf(WRAPPERS, program);
  if (!wrapper) return undefined;

  const { own, isScript } = ownWordsOf(args, wrapper);
  const command = args.slice(own.length);
  const facts = {
    sameStatus: !wrapper.launches,
    cwd: program === "ssh" ? null : directoryOf(own, wrapper, cwd),
    assignments: own.filter(({ text }) => /^\w+=/.test(text)),
  };
  if (program === "xargs" || program === "parallel") {
    const placeholder = /-[0oprtx]*I ?(\S+)/.exec(joined(own))?.[1] ?? "{}";
    const input = unknownFrom(stdin);
    const isPlaced = command.some(({ text }) => text.includes(placeholder));
    const runs = isPlaced ? filledIn(command, placeholder, input) : [...command, input];
    return { ...facts, runs };
  }
  if (program === "ssh" && command.length === 0) return { ...facts, runs: stdin?.text ?? "" };
  return { ...facts, runs: isScript ? joined(command) : command };
}

/** No table can list every wrapper, such as `retry 3`, so a known program among arguments counts. */
export function commandAmong([name, ...args]: Word[]): Word[] | undefined {
  if (RUNS_NOTHING.test(programOf(name))) return undefined;
  const start = args
    .map(programOf)
    .findIndex((one) => /^(?:gh|git|bb|curl)$/.test(one) || SHELL.test(one));
  return start < 0 ? undefined : args.slice(start);
}

function scriptOf(
  args: Word[],
  stdin: string | undefined,
  cwd: string | null,
): Wrapped | undefined {
  const flag = args.findIndex(({ text }) => /^-[abd-z]*c[a-z]*$/.test(text));
  const script = args.slice(flag + 1).find(({ text }) => !/^(?:[-+]|pipefail$)/.test(text));
  const runs = flag < 0 ? stdin : script?.text;
  if (runs === undefined) return undefined;
  const [zeroth = UNKNOWN, ...rest] = script ? args.slice(args.indexOf(script) + 1) : [];
  const all = lazyWord("", false, () => valuesOf(rest));
  const parameters = Object.entries({ 0: zeroth, 1: rest[0] ?? UNKNOWN, "@": all });
  return { runs, sameStatus: flag >= 0, cwd, parameters };
}

/** The words before its command. A script's leading `NAME=value` is the script's own. */
function ownWordsOf(
  args: Word[],
  { valued, operands = 0, joins }: Wrapper,
): { own: Word[]; isScript: boolean } {
  let [at, isScript] = [0, joins === true];
  for (let left = operands; at < args.length; at++) {
    const text = args[at]?.text ?? "";
    isScript ||= joins instanceof RegExp && joins.test(text);
    if (valued?.test(text)) at++;
    else if (!(isScript ? /^-/ : /^(?:-|\w+=)/).test(text) && left-- === 0) break;
  }
  return { own: args.slice(0, at), isScript };
}

function directoryOf(own: Word[], { chdir }: Wrapper, cwd: string | null): string | null {
  const to = chdir && readArguments(own, `${chdir}/chdir u g p`).flags.get("chdir");
  return to ? (to.literal && absolute(to.text, cwd)) || null : cwd;
}

/** What `find` does to the files that it finds. */
function findAction(words: Word[], cwd: string | null): Wrapped | undefined {
  const at = words.findIndex(({ text }) => /^-(?:exec(?:dir)?|delete)$/.test(text));
  if (at < 0) return undefined;
  const found = unknownFrom(listedBy([...words.slice(0, at), literalWord("-print0")], cwd));
  const [action, ...rest] = words.slice(at);
  if (action?.text === "-delete")
    return { runs: [literalWord("rm"), found], sameStatus: false, cwd };
  const end = rest.findIndex(({ text }) => text === ";" || text === "+");
  const runs = filledIn(end < 0 ? rest : rest.slice(0, end), "{}", found);
  return { runs, sameStatus: false, cwd: action?.text === "-execdir" ? null : cwd };
}

function filledIn(command: Word[], placeholder: string, input: Word): Word[] {
  return command.map((word) => {
    if (!word.text.includes(placeholder)) return word;
    const filled = (value: string): string => word.text.replaceAll(placeholder, () => value);
    return lazyWord(filled("$_"), false, () => valuesOf(input).map(filled));
  });
}
