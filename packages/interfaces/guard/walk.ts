import { type Command, type For, forEachChild, parse, type SyntaxNode } from "unbash";
import { BusError } from "../../base/core/index.ts";
import type { Claimed } from "../../base/protocol/index.ts";
import { assignedBy, inputOf, outputOf, toWord, wordsOf } from "./expand.ts";
import { Findings } from "./findings.ts";
import { mayNeedClaim } from "./hints.ts";
import { absolute, changeDirectory, Shell } from "./shell.ts";
import type { Effects } from "./tools.ts";
import { joined, likely, programOf, UNKNOWN, unknownFrom, valuesOf, type Word } from "./words.ts";
import { commandAmong, runsRemotely, unwrap } from "./wrappers.ts";

const DEEPEST = 32;
/** Git and the disk are asked as the line is read, and a hook that times out lets it run. */
const LONGEST_MS = 20_000;
/** Of loops that are followed turn by turn. */
const MOST_TURNS = 50;
const SETTING = /\b(?:(\w+)(?:\+?=|\+\+)|(?:for|read(?: -\w+)*) +(\w+))/g;

/** What a shell command line does and, if asked, changes. Rejects when that cannot be told. */
export async function readLine(line: string, cwd: string, watchesFiles: boolean): Promise<Effects> {
  const walk = new Walk(line);
  walk.script(line, new Shell(cwd, watchesFiles), []);
  return walk.findings.effects();
}

/**
 * Follows a command line as a shell would run it. Each step is given `held`, the claims that the line
 * must have taken for it to run, and returns those that it must have taken if the step succeeds.
 */
class Walk {
  readonly findings = new Findings();
  private readonly endsAt = Date.now() + LONGEST_MS;
  private turns = 0;
  /** The variables that the line sets in several places. Which one counts may depend on a test. */
  private readonly changing = new Set<string | undefined>();

  constructor(line: string) {
    const seen = new Set<string | undefined>();
    for (const [, assigned, read] of line.matchAll(SETTING)) {
      (seen.has(assigned ?? read) ? this.changing : seen).add(assigned ?? read);
    }
  }

  script(source: string, shell: Shell, held: Claimed[]): Claimed[] {
    const script = parse(source);
    if (script.errors?.some(({ message }) => /nest|depth/i.test(message))) {
      throw new BusError("limit", "it nests too deeply");
    }
    return this.visit(script, shell, held);
  }

  /** The shell of a command that `outer` runs. */
  private inside(outer: Shell, changes: Partial<Shell>): Shell {
    if (outer.depth >= DEEPEST) throw new BusError("limit", "its commands nest too deeply");
    if (Date.now() > this.endsAt)
      throw new BusError("limit", "it takes too long to read. Split it");
    return { ...outer, ...changes, depth: outer.depth + 1 };
  }

  private visit(node: SyntaxNode, shell: Shell, held: Claimed[]): Claimed[] {
    switch (node.type) {
      case "Script":
      case "CompoundList":
        return node.commands.map((statement) => this.visit(statement, shell, held)).at(-1) ?? held;
      case "Statement": {
        const after = this.visit(node.command, node.background ? { ...shell } : shell, held);
        return node.background ? held : after;
      }
      case "AndOr":
        return node.commands.reduce((before: Claimed[], command, index) => {
          if (node.operators[index - 1] !== "||") return this.visit(command, shell, before);
          this.visit(command, shell, held);
          return held;
        }, held);
      case "Pipeline": {
        const alone = node.commands.length === 1;
        let { stdin, stdinFile } = shell;
        const results = node.commands.map((command) => {
          const after = this.visit(command, alone ? shell : { ...shell, stdin, stdinFile }, held);
          stdin = outputOf(command, shell, stdin);
          const isCat = command.type === "Command" && command.name?.value === "cat";
          stdinFile = isCat ? wordsOf(command, shell)[1] : undefined;
          return after;
        });
        const negated = node.prefixes.some(({ type }) => type === "Negation");
        return negated ? held : (results.at(-1) ?? held);
      }
      case "Subshell":
        return this.visit(node.body, { ...shell }, held);
      case "BraceGroup":
        return this.visit(node.body, shell, held);
      case "If":
      case "Elif":
        this.visit(node.then, shell, this.visit(node.clause, shell, held));
        for (const rest of node.type === "If" ? [...node.elif, node.else ?? []].flat() : []) {
          this.visit(rest, shell, held);
        }
        return held;
      case "Redirected": {
        for (const redirect of node.redirects) this.visit(redirect, shell, held);
        // A loop or a group changes the shell that it runs in, so that one is not copied.
        const { stdin } = shell;
        shell.stdin = inputOf(node, shell) ?? stdin;
        this.visit(node.command, shell, held);
        shell.stdin = stdin;
        return held;
      }
      case "For":
        return this.loop(node, shell, held);
      default: {
        const inner = /Expansion|Substitution/.test(node.type) ? { ...shell } : shell;
        if (node.type === "Redirect" && node.target && shell.watchesFiles) {
          const copiesDescriptor = node.operator === ">&" && /^[\d-]+$/.test(node.target.text);
          const writes = node.operator.includes(">") && !copiesDescriptor;
          const write = writes ? valuesOf(toWord(node.target, shell)) : [];
          this.findings.addChanges({ write }, shell.cwd, held);
        }
        forEachChild(node, (child) => this.visit(child, inner, held));
        return node.type === "Command" ? this.command(node, shell, held) : held;
      }
    }
  }

  /** Over a few words that are written out it goes turn by turn, and otherwise with all at once. */
  private loop({ name, wordlist = [], body }: For, shell: Shell, held: Claimed[]): Claimed[] {
    for (const word of wordlist) this.visit(word, shell, held);
    const words = wordlist.map((word) => toWord(word, shell));
    this.turns += words.length;
    const isWrittenOut = words.length > 0 && words.every(({ literal }) => literal);
    const all = { ...UNKNOWN, expand: (): string[] => valuesOf(words) };
    for (const value of isWrittenOut && this.turns <= MOST_TURNS ? words : [all]) {
      this.assign(shell, name.value, value);
      this.visit(body, shell, held);
    }
    return held;
  }

  private command(node: Command, shell: Shell, held: Claimed[]): Claimed[] {
    const written = wordsOf(node, shell);
    const own = /^(?:export|local|declare|readonly)$/.test(node.name?.value ?? "export")
      ? shell
      : {
          ...shell,
          stdin: inputOf(node, shell) ?? shell.stdin,
          stdinFile: redirected(node, "<", shell) ?? shell.stdinFile,
        };
    for (const part of [...node.prefix, ...node.args]) {
      if (part.type === "Assignment") this.assign(own, part.name, assignedBy(part, shell));
    }
    const words = written.map((word) => expanded(word, shell));
    if (words[0]?.text !== written[0]?.text) {
      this.script(joined(words), this.inside(own, { guardedText: new Map() }), held);
      return held;
    }
    const program = programOf(words[0]);
    if (/^(?:cd|pushd|popd)$/.test(program)) changeDirectory(words, shell);
    const output = redirected(node, ">", shell);
    if (program === "cat" && output?.literal && own.stdin?.literal) {
      shell.texts.set(absolute(output.text, shell.cwd), own.stdin.text);
    }
    if (program === "read") shell.variables.set(words.at(-1)?.text ?? "", unknownFrom(own.stdin));
    return this.run(words, own, held);
  }

  private run(words: Word[], outer: Shell, held: Claimed[]): Claimed[] {
    const watchesFiles = outer.watchesFiles && !runsRemotely(words[0]);
    const shell = this.inside(outer, { watchesFiles });
    const inner = unwrap(words, shell);
    if (inner) {
      shell.cwd = inner.cwd;
      for (const { text, literal } of inner.assignments ?? []) {
        const [name = ""] = text.split("=", 1);
        this.assign(shell, name, { text: text.slice(name.length + 1), literal });
      }
      for (const [name, value] of inner.parameters ?? []) shell.variables.set(name, value);
      const after =
        typeof inner.runs === "string"
          ? this.script(inner.runs, { ...shell, stdin: undefined }, held)
          : this.run(inner.runs, shell, held);
      return inner.sameStatus ? after : held;
    }
    const args = argumentsOfBus(words);
    if (args) {
      const argv = args.map(({ text }) => text);
      const after = [...held, ...this.findings.addBusCall(argv, shell)];
      if (argv[0] !== "hold") return after;
      // A variable may yet make a hold valid, so its command is looked at even if it does not parse.
      this.run(args.slice(argv.indexOf("--") + 1), shell, after);
    } else if (!this.findings.addCommand(words, shell, held)) {
      const wrapped = commandAmong(words);
      if (wrapped) this.run(wrapped, shell, held);
    }
    return held;
  }

  private assign(shell: Shell, name: string, value: Word): void {
    const isUnsure = value.literal && this.changing.has(name);
    shell.variables.set(name, isUnsure ? likely(value.text) : value);
    if (name === "GH_REPO") shell.ghRepo = value;
    if (name === "BUS_HOME" || name === "BUS_URL") shell.otherBus = true;
    if (/merge/i.test(value.text) || mayNeedClaim(value.text)) {
      this.findings.count(1);
      shell.guardedText = new Map(shell.guardedText).set(name, value.text);
    }
  }
}

/** Puts a variable's guarded text in its place. The word stays unknown: the value may have changed. */
function expanded(word: Word, { guardedText }: Shell): Word {
  if (word.literal) return word;
  const text = word.text.replace(
    /\$(?:(\w+)|\{(\w+)\})/g,
    (written, bare?: string, braced?: string) => guardedText.get(bare ?? braced ?? "") ?? written,
  );
  return { ...word, text };
}

function argumentsOfBus([name, ...args]: Word[]): Word[] | undefined {
  if (programOf(name) === "bus") return args;
  return programOf(name) === "bb" && args[0]?.text === "bus" ? args.slice(1) : undefined;
}

function redirected({ redirects }: Command, operator: "<" | ">", shell: Shell): Word | undefined {
  const found = redirects.find((one) => one.type === "Redirect" && one.operator === operator);
  return found?.type === "Redirect" && found.target ? toWord(found.target, shell) : undefined;
}
