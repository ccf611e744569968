import { type Command, type For, forEachChild, parse, type SyntaxNode } from "unbash";
import { BusError } from "../../base/core/index.ts";
import type { Claimed } from "../../base/protocol/index.ts";
import { busCallOf } from "./bus-calls.ts";
import { assignedBy, inputOf, outputOf, toWord, wordsOf } from "./expand.ts";
import { Findings } from "./findings.ts";
import { mayNeedClaim } from "./hints.ts";
import { absolute, changeDirectory, Shell } from "./shell.ts";
import type { Effects } from "./tools.ts";
import { joined, likely, programOf, UNKNOWN, unknownFrom, valuesOf, type Word } from "./words.ts";
import { commandAmong, runsRemotely, unwrap } from "./wrappers.ts";

/** Of commands that run others, such as `bash -c` and `env`. */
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
  private depth = 0;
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

  private deeper(walk: () => Claimed[]): Claimed[] {
    if (++this.depth > DEEPEST) throw new BusError("limit", "its commands nest too deeply");
    if (Date.now() > this.endsAt)
      throw new BusError("limit", "it takes too long to read. Split it");
    const after = walk();
    this.depth--;
    return after;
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
      this.deeper(() => this.script(joined(words), { ...own, guardedText: new Map() }, held));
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

  private run(words: Word[], shell: Shell, held: Claimed[]): Claimed[] {
    const watchesFiles = shell.watchesFiles && !runsRemotely(words[0]);
    return this.deeper(() => this.follow(words, { ...shell, watchesFiles }, held));
  }

  private follow(words: Word[], shell: Shell, held: Claimed[]): Claimed[] {
    const inner = unwrap(words, shell);
    if (inner) {
      const within = { ...shell, cwd: inner.elsewhere ? null : shell.cwd };
      for (const { text, literal } of inner.assignments ?? []) {
        const [name = ""] = text.split("=", 1);
        this.assign(within, name, { text: text.slice(name.length + 1), literal });
      }
      for (const [name, value] of inner.parameters ?? []) shell.variables.set(name, value);
      const after =
        typeof inner.runs === "string"
          ? this.script(inner.runs, { ...within, stdin: undefined }, held)
          : this.run(inner.runs, within, held);
      return inner.sameStatus ? after : held;
    }
    const call = busCallOf(words, shell.cwd);
    if (call) {
      this.findings.addBusCall(call, shell);
      if (!call.runs) return [...held, ...call.takes];
      this.run(call.runs, shell, [...held, ...call.takes]);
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

function redirected({ redirects }: Command, operator: "<" | ">", shell: Shell): Word | undefined {
  const found = redirects.find((one) => one.type === "Redirect" && one.operator === operator);
  return found?.type === "Redirect" && found.target ? toWord(found.target, shell) : undefined;
}
