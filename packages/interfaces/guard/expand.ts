import { lstatSync, readdirSync } from "node:fs";
import { resolve } from "node:path";
import { expand } from "brace-expansion";
import type * as Syntax from "unbash";
import { attempt, pastLimit } from "../../base/core/index.ts";
import {
  compileGlob,
  hasWildcard,
  literalPattern,
  patternsMeet,
} from "../../base/core/resources/index.ts";
import { listedBy } from "./queries.ts";
import type { Shell } from "./shell.ts";
import { lazyWord, likely, literalWord, programOf, UNKNOWN, valuesOf, type Word } from "./words.ts";
import { unwrap } from "./wrappers.ts";

// What the shell will make of a word: tildes, braces, globs, variables and substitutions.

const MOST_VALUES = 100_000;
const LONGEST_VALUE = 4_096;

/** Such as `$a`, `${a:?}` and `"${a[@]}"`, which stand for all of the variable and nothing else. */
const VARIABLE = /^\$\{?([a-z]\w*|[\d@])(?:\[@\])?(?::\?.*)?\}?$/i;

const textOf = (words: Word[]): string => words.map(({ text }) => text).join("");
const areLiteral = (words: Word[]): boolean => words.every(({ literal }) => literal);

/** `quoted`: the shell does not split it, as in an assignment. */
export function toWord({ text, value, parts }: Syntax.Word, shell: Shell, quoted = false): Word {
  const pieces = parts?.map((part) => pieceOf(part, shell, quoted));
  const home = /^~(?:\/|$)/.test(text) ? process.env.HOME : undefined;
  const withHome = (path: string): string => (home ? home + path.slice(1) : path);
  if (!parts || !pieces) return literalWord(withHome(value));
  if (areLiteral(pieces)) return literalWord(withHome(textOf(pieces)));

  const { cwd } = shell;
  const isPattern = parts.map(
    (part) => part.type === "Glob" || (part.type === "BraceExpansion" && /[*?[]/.test(part.text)),
  );
  return lazyWord(value, false, () => {
    if (!isPattern.includes(true)) return joinings(valuesOfEach(pieces)).map(withHome);
    const escaped = valuesOfEach(pieces).map((values, index) =>
      isPattern[index] ? values : values.map((one) => one.replace(/[*?[\]\\]/g, "\\$&")),
    );
    return joinings(escaped).flatMap((pattern) => matchesOf(withHome(pattern), cwd));
  });
}

export function wordsOf({ name, args }: Syntax.Command, shell: Shell): Word[] {
  return [name ?? [], args]
    .flat()
    .map((arg) => (arg.type === "Word" ? toWord(arg, shell) : { text: arg.text, literal: false }));
}

export function assignedBy({ value }: Syntax.Assignment, shell: Shell): Word {
  if (value.type === "Word") return toWord(value, shell, true);
  const elements = value.elements.map((element) => toWord(element, shell));
  return lazyWord(UNKNOWN.text, false, () => valuesOf(elements));
}

const valuesOfEach = (words: Word[]): string[][] => words.map((word) => valuesOf(word));

function pieceOf(part: Syntax.WordPart, shell: Shell, quoted: boolean): Word {
  const split = (word: Word): Word =>
    quoted || (word.literal && /^[^\s*?[]+$/.test(word.text))
      ? word
      : lazyWord("", false, () => valuesOf(word).flatMap((v) => v.match(/\S+/g) ?? ""));
  switch (part.type) {
    case "Literal":
    case "SingleQuoted":
    case "AnsiCQuoted":
      return literalWord(part.value);
    case "Glob":
      return likely(part.value);
    case "DoubleQuoted": {
      const pieces = part.parts.map((inner) => pieceOf(inner, shell, true));
      return lazyWord(textOf(pieces), areLiteral(pieces), () => joinings(valuesOfEach(pieces)));
    }
    case "BraceExpansion":
      if (part.parts) return UNKNOWN;
      return lazyWord("", false, () => expand(part.text, { max: MOST_VALUES }));
    case "SimpleExpansion":
    case "ParameterExpansion": {
      const [, name = ""] = VARIABLE.exec(part.text) ?? [];
      const given = name === "PWD" ? shell.cwd : process.env[name];
      return split(shell.variables.get(name) ?? (given ? likely(given) : UNKNOWN));
    }
    case "CommandExpansion":
      return split(printedBy(part.script, shell));
    default:
      return UNKNOWN;
  }
}

function printedBy(script: Syntax.ParsedScript | undefined, shell: Shell): Word {
  const [only, another] = script?.commands ?? [];
  return (!another && outputOf(only?.command, shell)) || UNKNOWN;
}

/** Every way to take one value of each piece. */
function joinings(pieces: string[][]): string[] {
  return pieces.reduce(
    (starts, ends) => {
      if (starts.length * ends.length > MOST_VALUES) {
        throw pastLimit("a word of the command", MOST_VALUES, "values");
      }
      return starts.flatMap((start) =>
        ends.map((end) => (start.length + end.length > LONGEST_VALUE ? UNKNOWN.text : start + end)),
      );
    },
    [""],
  );
}

/** A directory, and all that are below it. Each ends in a slash, or is empty. */
function directoriesFrom(start: string, cwd: string): string[] {
  const entries = attempt(() => readdirSync(resolve(cwd, start), { withFileTypes: true })) ?? [];
  const below = entries.filter((entry) => entry.isDirectory() && entry.name[0] !== ".");
  return [start, ...below.flatMap(({ name }) => directoriesFrom(`${start}${name}/`, cwd))];
}

/** A wildcard skips dot files, a glob without a match is a name and, as in zsh, `**` goes deep. */
function matchesOf(pattern: string, cwd: string | null): string[] {
  const plain = (text: string): string => text.replace(/\\(.)/g, "$1");
  if (cwd === null && !pattern.startsWith("/")) return [UNKNOWN.text];
  let starts = [""];
  const segments = pattern.split("/");
  for (const [index, segment] of segments.entries()) {
    const goesDeep = segment === "**" && index < segments.length - 1;
    const [glob = []] = compileGlob(segment);
    const fits = (name: string): boolean =>
      (name[0] !== "." || segment[0] === ".") && patternsMeet(glob, literalPattern(name));
    starts = starts.flatMap((start) => {
      if (goesDeep) return directoriesFrom(start, cwd ?? "/");
      if (!hasWildcard(segment)) return `${start}${plain(segment)}/`;
      const names = attempt(() => readdirSync(resolve(cwd ?? "/", start))) ?? [];
      return names.filter(fits).map((name) => `${start}${name}/`);
    });
  }
  const matches = starts
    .map((path) => path.slice(0, -1))
    .filter((path) => attempt(() => lstatSync(path[0] === "/" ? path : `${cwd}/${path}`)));
  return matches.length > 0 ? matches : [plain(pattern)];
}

/** A command's here-document or here-string, or what `< <(…)` prints. */
export function inputOf(
  { redirects }: Syntax.Command | Syntax.Redirected,
  shell: Shell,
): Word | undefined {
  for (const redirect of redirects) {
    if (redirect.type === "HereDoc") return literalWord(redirect.body.text);
    if (redirect.type === "HereString") return redirect.target && toWord(redirect.target, shell);
    const [part] = redirect.operator === "<" ? (redirect.target?.parts ?? []) : [];
    if (part?.type === "ProcessSubstitution") return printedBy(part.script, shell);
  }
  return undefined;
}

/** What a command prints: its text where the line shows that, and as values the names it lists. */
export function outputOf(
  node: Syntax.SyntaxNode | undefined,
  shell: Shell,
  piped?: Word,
): Word | undefined {
  if (node?.type === "Pipeline") {
    return node.commands.reduce((input, command) => outputOf(command, shell, input), piped);
  }
  if (node?.type !== "Command") return undefined;
  const words = wordsOf(node, shell);
  if (!/^(?:echo|printf)$/.test(programOf(words[0]))) {
    // As in `xargs grep -l`, or `find -exec grep -l`.
    const { runs, cwd } = unwrap(words, { ...shell, stdin: piped }) ?? {};
    const lister = Array.isArray(runs) && cwd === shell.cwd ? runs : words;
    return inputOf(node, shell) ?? listedBy(lister, shell.cwd, piped);
  }
  const said = words.slice(1).filter(({ text }) => !/^(?:-[neE]+|%s(?:\\[n0])?)$/.test(text));
  const text = said.map((word) => word.text).join(words[1]?.text === "%s\\n" ? "\n" : " ");
  return lazyWord(text.replaceAll("\\n", "\n"), false, () => valuesOf(said));
}
