import { resolve } from "node:path";
import { type Command, forEachChild, parse, type SyntaxNode } from "unbash";
import { BusError } from "../core/errors.ts";
import type { Claimed } from "../protocol/operations/agents.ts";
import { type Act, actOf } from "./acts.ts";
import { busCallOf } from "./bus-calls.ts";
import { mayBeGuarded } from "./suspect.ts";
import { programOf, toWord, UNKNOWN, type Word } from "./words.ts";
import { commandAmong, joined, unwrap } from "./wrappers.ts";

/** What a shell has been told so far. A subshell changes a copy. */
interface Shell {
  /** Null once it is known only at run time. */
  cwd: string | null;
  ghRepo: Word | undefined;
  /** Whether `bus` would talk to another server than the guard does. */
  otherBus: boolean;
  /** The variables that may hold a guarded command, or its address or query. */
  suspects: ReadonlyMap<string, string>;
}

/** A guarded act, with what is known of the moment at which it would run. */
export interface Finding {
  act: Act;
  cwd: string | null;
  /** Whether an earlier command may have changed which PR the checkout has. */
  branchMoved: boolean;
  claimed: Claimed[];
  released: string[];
}

/** Of commands that run others, such as `bash -c` and `env`. */
const DEEPEST = 32;
/** Of guarded acts, calls of `bus` and suspect variables. Each is carried past all that follow. */
const MOST_NOTED = 200;
const LONGEST_PATH = 4_096;

/** Follows a command line as a shell would run it, and collects its guarded acts. */
export class Walk {
  readonly findings: Finding[] = [];
  private branchMoved = false;
  private depth = 0;
  private noted = 0;
  /** Claims that the line takes, until it releases them. */
  private readonly standing = new Set<Claimed>();
  private readonly released: string[] = [];

  /** `given` are the claims that must have been taken for this to run. Returns those after it succeeds. */
  script(source: string, shell: Shell, given: Claimed[]): Claimed[] {
    const script = parse(source);
    if (script.errors?.some(({ message }) => /nest|depth/i.test(message))) {
      throw new BusError("limit", "it nests too deeply");
    }
    return this.visit(script, shell, given);
  }

  private deeper(walk: () => Claimed[]): Claimed[] {
    if (++this.depth > DEEPEST) throw new BusError("limit", "its commands nest too deeply");
    const after = walk();
    this.depth--;
    return after;
  }

  private note(count: number): void {
    this.noted += count;
    if (this.noted <= MOST_NOTED) return;
    throw new BusError("limit", `it has over ${MOST_NOTED} merges, claims and the like. Split it`);
  }

  private visit(node: SyntaxNode, shell: Shell, given: Claimed[], stdin?: string): Claimed[] {
    switch (node.type) {
      case "Script":
      case "CompoundList":
        return (
          node.commands.map((statement) => this.visit(statement, shell, given)).at(-1) ?? given
        );
      case "Statement": {
        const after = this.visit(node.command, node.background ? { ...shell } : shell, given);
        return node.background ? given : after;
      }
      case "AndOr":
        return node.commands.reduce((before: Claimed[], command, index) => {
          if (node.operators[index - 1] !== "||") return this.visit(command, shell, before);
          this.visit(command, shell, given);
          return given;
        }, given);
      case "Pipeline": {
        const alone = node.commands.length === 1;
        const results = node.commands.map((command, index) =>
          this.visit(
            command,
            alone ? shell : { ...shell },
            given,
            outputOf(node.commands[index - 1]),
          ),
        );
        const negated = node.prefixes.some(({ type }) => type === "Negation");
        return negated ? given : (results.at(-1) ?? given);
      }
      case "Subshell":
        return this.visit(node.body, { ...shell }, given);
      case "BraceGroup":
        return this.visit(node.body, shell, given);
      case "If":
      case "Elif":
        this.visit(node.then, shell, this.visit(node.clause, shell, given));
        for (const rest of node.type === "If" ? [...node.elif, node.else ?? []].flat() : []) {
          this.visit(rest, shell, given);
        }
        return given;
      default: {
        const inner = /Expansion|Substitution/.test(node.type) ? { ...shell } : shell;
        forEachChild(node, (child) => this.visit(child, inner, given));
        return node.type === "Command" ? this.command(node, shell, given, stdin) : given;
      }
    }
  }

  private command(node: Command, shell: Shell, given: Claimed[], piped?: string): Claimed[] {
    const own = /^(?:export|local|declare|readonly)$/.test(node.name?.value ?? "export")
      ? shell
      : { ...shell };
    for (const part of [...node.prefix, ...node.args]) {
      if (part.type === "Assignment") {
        this.assign(own, part.name, part.value.type === "Word" ? toWord(part.value) : UNKNOWN);
      }
    }
    const words = wordsOf(node).map((word) => expanded(word, shell));
    if (words[0]?.text !== wordsOf(node)[0]?.text) {
      this.deeper(() => this.script(joined(words), { ...own, suspects: new Map() }, given));
      return given;
    }
    const program = programOf(words[0]);
    if (/^(?:cd|pushd|popd)$/.test(program)) shell.cwd = directoryAfter(words, shell.cwd);
    return this.run(words, own, given, inputOf(node) ?? piped);
  }

  private run(words: Word[], shell: Shell, given: Claimed[], stdin?: string): Claimed[] {
    return this.deeper(() => this.follow(words, shell, given, stdin));
  }

  private follow(words: Word[], shell: Shell, given: Claimed[], stdin?: string): Claimed[] {
    const inner = unwrap(words, stdin);
    if (inner) {
      const within = { ...shell, cwd: inner.elsewhere ? null : shell.cwd };
      for (const { text, literal } of inner.assignments ?? []) {
        const [name = ""] = text.split("=", 1);
        this.assign(within, name, { text: text.slice(name.length + 1), literal });
      }
      const after =
        typeof inner.runs === "string"
          ? this.script(inner.runs, within, given)
          : this.run(inner.runs, within, given, stdin);
      return inner.sameStatus ? after : given;
    }
    const call = busCallOf(words);
    this.note(call?.claims.length ?? 0);
    if (call?.verb === "release") {
      this.released.push(...call.claims.map(({ resource }) => resource));
      this.standing.clear();
    } else if (call) {
      if (!shell.otherBus) for (const claim of call.claims) this.standing.add(claim);
      if (call.verb !== "hold") return [...given, ...call.claims];
      this.run(call.command, { ...shell }, [...given, ...call.claims], stdin);
    }

    const act = actOf(words, shell.ghRepo, stdin);
    const wrapped = act ? undefined : commandAmong(words);
    if (wrapped) this.run(wrapped, { ...shell }, given, stdin);
    if (act) {
      this.note(1);
      const claimed = given.filter((claim) => this.standing.has(claim));
      const { branchMoved } = this;
      this.findings.push({
        act,
        cwd: shell.cwd,
        branchMoved,
        claimed,
        released: [...this.released],
      });
    }
    this.branchMoved ||=
      /^(?:git|gh)$/.test(programOf(words[0])) &&
      words.some(({ text }) => /^(?:checkout|switch|co|create|set-default)$/.test(text));
    return given;
  }

  private assign(shell: Shell, name: string, value: Word): void {
    if (name === "GH_REPO") shell.ghRepo = value;
    if (name === "BUS_HOME" || name === "BUS_URL") shell.otherBus = true;
    if (/merge/i.test(value.text) || mayBeGuarded(value.text)) {
      this.note(1);
      shell.suspects = new Map(shell.suspects).set(name, value.text);
    }
  }
}

/** Shows what a variable may hide. The word stays unknown, since a branch may have set another value. */
function expanded(word: Word, { suspects }: Shell): Word {
  if (word.literal) return word;
  const text = word.text.replace(
    /\$(?:(\w+)|\{(\w+)\})/g,
    (written, bare?: string, braced?: string) => suspects.get(bare ?? braced ?? "") ?? written,
  );
  return { text, literal: false };
}

function wordsOf({ name, args }: Command): Word[] {
  return [name ?? [], args]
    .flat()
    .map((arg) => (arg.type === "Word" ? toWord(arg) : { text: arg.text, literal: false }));
}

function directoryAfter([name, target, extra]: Word[], cwd: string | null): string | null {
  if (name?.text === "popd" || !target?.literal || extra || target.text === "-") return null;
  const path = target.text.replace(/^~(?=\/|$)/, () => process.env.HOME ?? "~");
  const isKnown = cwd !== null && cwd.length <= LONGEST_PATH;
  return !isKnown && !path.startsWith("/") ? null : resolve(cwd ?? "/", path);
}

/** A command's here-document or here-string. */
function inputOf({ redirects }: Command): string | undefined {
  for (const redirect of redirects) {
    if (redirect.type === "HereDoc") return redirect.body.text;
    if (redirect.type === "HereString") return redirect.target?.value;
  }
  return undefined;
}

/** What a command writes into a pipe, where its text shows that. */
function outputOf(node: SyntaxNode | undefined): string | undefined {
  if (node?.type !== "Command") return undefined;
  const [name, ...args] = wordsOf(node);
  if (!/^(?:echo|printf)$/.test(programOf(name))) return inputOf(node);
  const texts = args
    .map(({ text }) => text)
    .filter((text) => !/^(?:-[neE]+|%s(?:\\n)?)$/.test(text));
  return texts.join(" ").replaceAll("\\n", "\n");
}
