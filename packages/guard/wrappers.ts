import { programOf, UNKNOWN, type Word } from "./words.ts";

/** What a command such as `env` or `bash -c` runs in turn: a script, or a command. */
export interface Wrapped {
  runs: string | Word[];
  /** Whether the wrapper succeeds only if that does. */
  sameStatus: boolean;
  /** Whether it runs in another directory. */
  elsewhere?: boolean;
  ghRepo?: Word | undefined;
}

const SHELLS = /^(?:ba|da|z|k)?sh$/;
const PREFIXES =
  /^(?:env|sudo|doas|command|builtin|exec|nohup|time|timeout|nice|stdbuf|caffeinate)$/;
/** These may run a command many times or never, add to its arguments, or leave it running. */
const LAUNCHERS = /^(?:xargs|parallel|find|watch|setsid|flock|ssh|npx|direnv|op)$/;
const OF_INTEREST = /^(?:gh|bb|bus|curl|git|eval)$/;

export function unwrap([name, ...args]: Word[], stdin: string | undefined): Wrapped | undefined {
  const program = programOf(name);
  const joined = (words: Word[]): string => words.map(({ text }) => text).join(" ");
  if (program === "eval") return { runs: joined(args), sameStatus: true };
  if (SHELLS.test(program)) {
    const flag = args.findIndex(({ text }) => /^-[a-z]*c[a-z]*$/.test(text));
    const script = args.slice(flag + 1).find(({ text }) => !/^(?:[-+]|pipefail$)/.test(text));
    const runs = flag < 0 ? stdin : script?.text;
    return runs === undefined ? undefined : { runs, sameStatus: flag >= 0 };
  }
  const sameStatus = PREFIXES.test(program);
  if (!sameStatus && !LAUNCHERS.test(program)) return undefined;

  // Each has flags of its own, so the command is found by its name.
  const start = args.findIndex(
    (word) =>
      !word.text.includes("=") &&
      [OF_INTEREST, SHELLS, PREFIXES, LAUNCHERS].some((names) => names.test(programOf(word))),
  );
  const own = start < 0 ? args : args.slice(0, start);
  const setsRepo = own.findLast(({ text }) => text.startsWith("GH_REPO="));
  const ghRepo = setsRepo && { ...setsRepo, text: setsRepo.text.slice("GH_REPO=".length) };
  const elsewhere =
    program === "ssh" || own.some(({ text }) => /^(?:-[CD]|--chdir|-execdir)/.test(text));
  if (start < 0) {
    // `env -S`, `flock -c`, `ssh` and `watch` take a whole command as one word.
    const scripts = args.filter(({ text }) => /\s/.test(text) && !/^\w+=\S*\s/.test(text));
    return {
      runs: scripts.map(({ text }) => text).join("\n"),
      sameStatus: false,
      elsewhere,
      ghRepo,
    };
  }
  const command = args.slice(start);
  if (!/^(?:xargs|parallel|find)$/.test(program))
    return { runs: command, sameStatus, elsewhere, ghRepo };
  const placeholder = /-I\s*(\S+)/.exec(joined(own))?.[1] ?? "{}";
  const filled = command.map((word) =>
    word.text.includes(placeholder)
      ? { text: word.text.replaceAll(placeholder, () => "$_"), literal: false }
      : word,
  );
  return { runs: [...filled, UNKNOWN], sameStatus, elsewhere };
}
