import { type Command, type For, forEachChild, parse, type SyntaxNode } from "unbash";
import { BusError } from "../../base/core/errors.ts";
import type { Claimed } from "../../base/protocol/operations/agents.ts";
import { type Act, actOf } from "./acts.ts";
import { busCallOf, forces } from "./bus-calls.ts";
import { assignedBy, inputOf, outputOf, toWord, wordsOf } from "./expand.ts";
import { absolute, type Changes, changesOf } from "./file-acts.ts";
import { gitChangesOf } from "./git-acts.ts";
import { type GitCall, gitCallOf, repositoryAt, worktreeOf } from "./git-call.ts";
import { branchAfter, pushedBranches } from "./push.ts";
import { changeDirectory, type Shell } from "./shell.ts";
import { mayBeGuarded } from "./suspect.ts";
import { likely, programOf, UNKNOWN, valuesOf, type Word } from "./words.ts";
import { commandAmong, joined, runsRemotely, unwrap } from "./wrappers.ts";

/** A guarded act, with what is known of the moment at which it would run. */
export interface Finding extends Pick<Shell, "cwd" | "cwdIsSure"> {
  act: Act;
  /** Whether an earlier command may have changed which PR the checkout has. */
  branchMoved: boolean;
  claimed: Claimed[];
  released: string[];
  forced: boolean;
}

export interface FileFinding {
  changes: Changes;
  cwd: string | null;
  claimed: Claimed[];
}

/** Of commands that run others, such as `bash -c` and `env`. */
const DEEPEST = 32;
/** Of guarded acts, calls of `bus` and suspect variables. Each is carried past all that follow. */
const MOST_NOTED = 200;
/** Git and the disk are asked as the line is read, and a hook that times out lets it run. */
const LONGEST_MS = 20_000;
/** Of loops that are followed turn by turn. */
const MOST_TURNS = 50;
const SETTING = /\b(?:(\w+)(?:\+?=|\+\+)|(?:for|read(?: -\w+)*) +(\w+))/g;

/** Follows a command line as a shell would run it, and collects its guarded acts. */
export class Walk {
  readonly findings: Finding[] = [];
  readonly fileFindings: FileFinding[] = [];
  private branchMoved = false;
  /** The branch that the line has gone to in each worktree. */
  private readonly branches = new Map<string | undefined, string>();
  private stashed = false;
  /** After a claim is forced from its holder, none that the line takes counts. */
  private forced = false;
  private readonly deadline = Date.now() + LONGEST_MS;
  private depth = 0;
  private noted = 0;
  /** Claims that the line takes, until it releases them. */
  private readonly standing = new Set<Claimed>();
  private readonly released: string[] = [];
  private turns = 0;
  /** The variables that the line sets in several places. Which one counts may depend on a test. */
  private readonly changing = new Set<string | undefined>();

  constructor(line: string) {
    const seen = new Set<string | undefined>();
    for (const [, assigned, read] of line.matchAll(SETTING)) {
      (seen.has(assigned ?? read) ? this.changing : seen).add(assigned ?? read);
    }
  }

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
    if (Date.now() > this.deadline)
      throw new BusError("limit", "it takes too long to read. Split it");
    const after = walk();
    this.depth--;
    return after;
  }

  /** A loop or a group changes the shell that it runs in, so that one is not copied. */
  private withInput(input: Word | undefined, shell: Shell, walk: () => void): void {
    const { stdin } = shell;
    shell.stdin = input ?? stdin;
    walk();
    shell.stdin = stdin;
  }

  private note(count: number): void {
    this.noted += count;
    if (this.noted <= MOST_NOTED) return;
    throw new BusError("limit", `it has over ${MOST_NOTED} merges, claims and the like. Split it`);
  }

  private visit(node: SyntaxNode, shell: Shell, given: Claimed[]): Claimed[] {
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
        let { stdin, stdinFile } = shell;
        const results = node.commands.map((command) => {
          const after = this.visit(command, alone ? shell : { ...shell, stdin, stdinFile }, given);
          stdin = outputOf(command, shell, stdin);
          const isCat = command.type === "Command" && command.name?.value === "cat";
          stdinFile = isCat ? wordsOf(command, shell)[1] : undefined;
          return after;
        });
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
      case "Redirected":
        for (const redirect of node.redirects) this.visit(redirect, shell, given);
        this.withInput(inputOf(node, shell), shell, () => this.visit(node.command, shell, given));
        return given;
      case "For":
        this.loop(node, shell, given);
        return given;
      default: {
        const inner = /Expansion|Substitution/.test(node.type) ? { ...shell } : shell;
        if (node.type === "Redirect" && node.target && shell.watchesFiles) {
          const copiesDescriptor = node.operator === ">&" && /^[\d-]+$/.test(node.target.text);
          const writes = node.operator.includes(">") && !copiesDescriptor;
          if (writes) this.change({ write: valuesOf(toWord(node.target, shell)) }, shell, given);
        }
        forEachChild(node, (child) => this.visit(child, inner, given));
        return node.type === "Command" ? this.command(node, shell, given) : given;
      }
    }
  }

  /** Over a few words that are written out it goes turn by turn, and otherwise with all at once. */
  private loop({ name, wordlist = [], body }: For, shell: Shell, given: Claimed[]): void {
    for (const word of wordlist) this.visit(word, shell, given);
    const words = wordlist.map((word) => toWord(word, shell));
    this.turns += words.length;
    const isWrittenOut = words.length > 0 && words.every(({ literal }) => literal);
    const all = { ...UNKNOWN, expand: (): string[] => valuesOf(words) };
    for (const value of isWrittenOut && this.turns <= MOST_TURNS ? words : [all]) {
      this.assign(shell, name.value, value);
      this.visit(body, shell, given);
    }
  }

  private command(node: Command, shell: Shell, given: Claimed[]): Claimed[] {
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
      this.deeper(() => this.script(joined(words), { ...own, suspects: new Map() }, given));
      return given;
    }
    const program = programOf(words[0]);
    if (/^(?:cd|pushd|popd)$/.test(program)) changeDirectory(words, shell);
    const output = redirected(node, ">", shell);
    if (program === "cat" && output?.literal && own.stdin?.literal) {
      shell.texts.set(absolute(output.text, shell.cwd), own.stdin.text);
    }
    if (program === "read") {
      shell.variables.set(words.at(-1)?.text ?? "", { ...UNKNOWN, expand: own.stdin?.expand });
    }
    return this.run(words, own, given);
  }

  private run(words: Word[], shell: Shell, given: Claimed[]): Claimed[] {
    const watchesFiles = shell.watchesFiles && !runsRemotely(words[0]);
    return this.deeper(() => this.follow(words, { ...shell, watchesFiles }, given));
  }

  private follow(words: Word[], shell: Shell, given: Claimed[]): Claimed[] {
    const inner = unwrap(words, shell.stdin, shell.cwd);
    if (inner) {
      const within = { ...shell, cwd: inner.elsewhere ? null : shell.cwd };
      for (const { text, literal } of inner.assignments ?? []) {
        const [name = ""] = text.split("=", 1);
        this.assign(within, name, { text: text.slice(name.length + 1), literal });
      }
      for (const [name, value] of inner.parameters ?? []) shell.variables.set(name, value);
      const after =
        typeof inner.runs === "string"
          ? this.script(inner.runs, { ...within, stdin: undefined }, given)
          : this.run(inner.runs, within, given);
      return inner.sameStatus ? after : given;
    }
    this.forced ||= forces(words);
    const call = busCallOf(words, shell.cwd);
    this.note(call?.claims.length ?? 0);
    if (call?.verb === "release") {
      this.released.push(...call.claims.map(({ resource }) => resource));
      this.standing.clear();
    } else if (call) {
      if (!shell.otherBus && !this.forced) for (const one of call.claims) this.standing.add(one);
      if (call.verb !== "hold") return [...given, ...call.claims];
      this.run(call.command, shell, [...given, ...call.claims]);
    }

    const git = gitCallOf(words, shell.cwd);
    if (git) this.git(git, shell, given);
    else if (shell.watchesFiles) this.change(changesOf(words, shell), shell, given);
    const act = actOf(words, shell.ghRepo, shell.stdin?.text);
    const wrapped = act ? undefined : commandAmong(words);
    if (wrapped) this.run(wrapped, shell, given);
    this.note(act || git?.verb === "push" ? 1 : 0);
    if (act) this.find(act, shell, given);
    if (/^gh pr (?:checkout|co) /.test(joined(words.slice(0, 4)))) {
      this.branches.set(worktreeOf(repositoryAt(shell.cwd)), UNKNOWN.text);
    }
    this.branchMoved ||=
      /^(?:git|gh)$/.test(programOf(words[0])) &&
      words.some(({ text }) => /^(?:checkout|switch|co|create|set-default)$/.test(text));
    return given;
  }

  private git(git: GitCall, shell: Shell, given: Claimed[]): void {
    if (git.verb === "push") {
      for (const branch of pushedBranches(git, this.branches.get(worktreeOf(git)))) {
        this.find({ act: "push", resource: `branch:${branch}` }, shell, given);
      }
    }
    const branch = branchAfter(git);
    if (branch !== undefined) this.branches.set(worktreeOf(git), branch);
    // What the line has stashed itself was judged then, and is not yet there to be looked at.
    const unstashes =
      this.stashed && git.verb === "stash" && /^(?:pop|apply)$/.test(joined(git.args));
    if (shell.watchesFiles && !unstashes) {
      const within = { ...shell, cwd: git.cwd };
      this.change(gitChangesOf(git, within), within, given);
    }
    this.stashed ||= git.verb === "stash" && !/^(?:list|show)/.test(joined(git.args));
  }

  private find(act: Act, { cwd, cwdIsSure }: Shell, given: Claimed[]): void {
    const { branchMoved, forced } = this;
    const claimed = given.filter((claim) => this.standing.has(claim));
    const released = [...this.released];
    this.findings.push({ act, cwd, cwdIsSure, branchMoved, claimed, released, forced });
  }

  private change(changes: Changes, { cwd }: Shell, given: Claimed[]): void {
    const claimed = given.filter((claim) => this.standing.has(claim));
    this.fileFindings.push({ changes, cwd, claimed });
  }

  private assign(shell: Shell, name: string, value: Word): void {
    shell.variables.set(
      name,
      value.literal && this.changing.has(name) ? likely(value.text) : value,
    );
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
  return { ...word, text };
}

function redirected({ redirects }: Command, operator: "<" | ">", shell: Shell): Word | undefined {
  const found = redirects.find((one) => one.type === "Redirect" && one.operator === operator);
  return found?.type === "Redirect" && found.target ? toWord(found.target, shell) : undefined;
}
