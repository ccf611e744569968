import { type ParseArgsConfig, parseArgs } from "node:util";
import { BusError, excerpt, pastLimit } from "../../base/core/index.ts";
import { NO_BODY_FLAG } from "../../base/core/messages/index.ts";
import { readJson } from "../../base/protocol/index.ts";
import { groupHelp, overview, typedForm, usage, verbHelp } from "./help.ts";
import type { Flag, Syntax } from "./syntax.ts";
import { spell, VERBS, verbsUnder } from "./verbs.ts";

export interface VerbCall {
  name: string;
  /** Each field has its flag's type, and those that are required are there. */
  input: Record<string, unknown>;
  json: boolean;
}

const HELP_FLAGS = ["--help", "-h"];

export function parseArgv(argv: string[], program: string): VerbCall | { help: string } {
  const [first = "--help"] = argv;
  if (HELP_FLAGS.includes(first) || (first === "help" && argv.length === 1)) {
    return { help: overview(program) };
  }
  let name = first;
  let words = 1;
  // A dot joins the words of a name, so a word that has one is no verb.
  const isWord = !first.includes(".");
  let verb = isWord ? VERBS.get(name) : undefined;
  for (; !verb; words++) {
    const choices = isWord ? verbsUnder(name) : [];
    const next = argv[words];
    if (choices.length === 0) {
      refuse(`unknown verb ${quoted(argv.slice(0, words).join(" "))}. See: ${program} --help`);
    }
    if (next !== undefined && HELP_FLAGS.includes(next)) return { help: groupHelp(program, name) };
    if (next === undefined || next.includes(".")) {
      refuse(`${spell(name)} needs one of: ${choices.map(spell).join(", ")}`);
    }
    name += `.${next}`;
    verb = VERBS.get(name);
  }
  try {
    const { help, json = false, ...input } = readFlags(verb, argv.slice(words));
    return help ? { help: verbHelp(program, name, verb) } : { name, input, json: json === true };
  } catch (error) {
    // `printError` shows the verb's usage under the message.
    if (error instanceof BusError) Object.assign(error, { usage: usage(program, name, verb) });
    throw error;
  }
}

function refuse(message: string): never {
  throw new BusError("invalid", message);
}

/** An address such as a webhook's, or a word as long as a secret, a key or a token. */
const MAY_BE_SECRET = /:\/\/|\w\.[a-z]{2,}[:/]|\S{32}/i;

/** Nothing says what a misplaced word is, and errors end up in logs. */
function quoted(word: string): string {
  return MAY_BE_SECRET.test(word) ? "(not shown, as it may be a secret)" : excerpt(word);
}

function readFlags(verb: Syntax, args: string[]): Record<string, unknown> {
  const { flags } = verb;
  const unflagged = [...(verb.positionals ?? []), verb.trailing];
  const named = flags.filter(({ field }) => !unflagged.includes(field));
  const options = Object.fromEntries(
    named.map(({ name, type }) => [
      name.replace(/^-+/, ""),
      { type: type === "toggle" ? "boolean" : "string" } as const,
    ]),
  );
  const end = verb.trailing === undefined ? -1 : args.indexOf("--");
  const tokens = tokensOf(end < 0 ? args : args.slice(0, end), options);
  if (tokens.some((token) => token.kind === "option" && HELP_FLAGS.includes(token.rawName))) {
    return { help: true };
  }

  const input: Record<string, unknown> = {};
  if (verb.trailing !== undefined && end >= 0) input[verb.trailing] = args.slice(end + 1);
  const positionals = (verb.positionals ?? []).flatMap((field) =>
    flags.filter((flag) => flag.field === field),
  );
  for (const token of tokens) {
    if (token.kind === "positional") {
      const flag = positionals[0]?.type === "list" ? positionals[0] : positionals.shift();
      if (!flag) {
        const hasRecipients = named.some(({ name, type }) => name === "--to" && type === "list");
        const repeat = hasRecipients ? ", and repeat --to for each recipient" : "";
        refuse(
          `unexpected argument ${quoted(token.value)}. Quote a value that has spaces${repeat}`,
        );
      }
      assign(input, flag, token.value);
    }
    if (token.kind !== "option") continue;
    if (token.rawName === "--json" && token.value === undefined) {
      input.json = true;
      continue;
    }
    const flag = named.find(({ name }) => name === token.rawName);
    if (!flag && /^--body(?!-file$)/.test(token.rawName)) refuse(NO_BODY_FLAG);
    if (!flag) refuse(`unknown flag ${quoted(token.rawName)}`);
    if (flag.refusal !== undefined) refuse(flag.refusal);
    if (flag.type === "toggle" && token.value !== undefined) refuse(`${flag.name} takes no value`);
    if (flag.type !== "toggle" && token.value === undefined) refuse(`${flag.name} needs a value`);
    const [word = ""] = token.inlineValue ? [] : (token.value?.split("=") ?? []);
    const isFlag = word.startsWith("--") && named.some(({ name }) => name === word);
    if (isFlag || /^--(?:json|help)$/.test(word)) {
      refuse(`${flag.name} needs a value. For one that is a flag too, write ${flag.name}=VALUE`);
    }
    assign(input, flag, token.value ?? "");
  }
  const missing = flags.find(({ field, required }) => required && !(field in input));
  if (!missing) return input;
  const name = named.includes(missing) ? missing.name : typedForm(verb, missing).replace(/…$/, "");
  return refuse(`${name} is missing`);
}

function assign(input: Record<string, unknown>, { field, name, type }: Flag, text: string): void {
  const earlier = input[field];
  if (type === "list") {
    if (Array.isArray(earlier)) earlier.push(text);
    else input[field] = [text];
  } else if (type === "pairs") {
    const [, key, value] = /^([A-Za-z][\w-]*)=(.*)$/s.exec(text) ?? [];
    if (key === undefined) refuse(`${name} ${quoted(text)} is not NAME=VALUE`);
    if (earlier && Object.hasOwn(earlier, key)) refuse(`${name} ${key} is given twice`);
    input[field] = Object.assign(earlier ?? {}, { [key]: value });
  } else if (earlier !== undefined) {
    refuse(`${name} is given twice`);
  } else if (type === "number") {
    if (!/^-?\d+(?:\.\d+)?$/.test(text.trim())) refuse(`${name} ${quoted(text)} is not a number`);
    input[field] = Number(text);
  } else {
    input[field] = type === "toggle" || (type === "json" ? readJson(text, name) : text);
  }
}

type Token = NonNullable<ReturnType<typeof parseArgs<ParseArgsConfig>>["tokens"]>[number];

// Node's parser takes quadratic time in the words, and in the letters of a word such as `-abc`.
const MOST_WORDS = 10_000;
const MOST_LETTERS = 256;

/** The flags and positionals among `args`, whether `options` knows them or not. */
export function tokensOf(args: string[], options: ParseArgsConfig["options"]): Token[] {
  if (args.length > MOST_WORDS) throw pastLimit("the command", MOST_WORDS, "words");
  const clipped = args.map((word) => (/^-[^-]/.test(word) ? word.slice(0, MOST_LETTERS) : word));
  const { tokens } = parseArgs({ args: clipped, options, strict: false, tokens: true });
  return tokens.map((token) => {
    if (token.kind === "positional") return { ...token, value: args[token.index] ?? "" };
    const takesNextWord = token.kind === "option" && token.inlineValue === false;
    return takesNextWord ? { ...token, value: args[token.index + 1] ?? "" } : token;
  });
}
