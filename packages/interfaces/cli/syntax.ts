import * as z from "zod";
import { flagFor } from "../../base/core/messages/index.ts";
import { allFieldsOf, flagStyles, SECTIONS, type Verb } from "../../base/protocol/index.ts";
import { COMMAND_SECTIONS, jsonCommand } from "./commands.ts";

// The command line's syntax, as plain data derived from the schemas. The build puts that data in
// place of this file, so that help and parsing load no zod. Its only value is `VERB_SECTIONS`.

/** One field of a verb's input, as the command line sees it. */
export interface Flag {
  field: string;
  /** Such as `--max-wait` or `-n`. */
  name: string;
  type: "toggle" | "text" | "number" | "list" | "pairs" | "json";
  required: boolean;
  /** Stands for the value in help. */
  value: string;
  description: string;
  /** Every value that it takes, if they are few. */
  choices: string[] | undefined;
  refusal: string | undefined;
}

export interface Syntax extends Omit<Verb, "input"> {
  flags: Flag[];
  /** It runs in the `bus` executable's own process, so a host such as bb cannot offer it. */
  needsExecutable: boolean;
}

/** Every verb by heading: the server's operations, and the commands that `bus` runs itself. */
export const VERB_SECTIONS: Record<string, Record<string, Syntax>> = {};
for (const sections of [SECTIONS, { "For programs": jsonCommand }, COMMAND_SECTIONS]) {
  for (const [heading, verbs] of Object.entries<Record<string, Verb>>(sections)) {
    const added = Object.entries(verbs).map(([name, verb]) => [
      name,
      syntaxOf(verb, sections === COMMAND_SECTIONS),
    ]);
    VERB_SECTIONS[heading] = { ...VERB_SECTIONS[heading], ...Object.fromEntries(added) };
  }
}

function syntaxOf(verb: Verb, needsExecutable: boolean): Syntax {
  const { input: _, ...rest } = verb;
  const flags = Object.entries(allFieldsOf(verb)).map(([field, schema]) => toFlag(field, schema));
  return { ...rest, flags, needsExecutable };
}

function toFlag(field: string, schema: z.core.$ZodType): Flag {
  const { flag = field, value = "VALUE", refusal } = flagStyles.get(schema) ?? {};
  const inner = schema instanceof z.ZodOptional ? schema.unwrap() : schema;
  return {
    field,
    name: flag.length === 1 ? `-${flag}` : flagFor(flag),
    type: typeOf(inner),
    required: inner === schema,
    value,
    description: z.globalRegistry.get(schema)?.description ?? "",
    choices: inner instanceof z.ZodEnum ? inner.options.map(String) : undefined,
    refusal,
  };
}

function typeOf(schema: z.core.$ZodType): Flag["type"] {
  if (schema instanceof z.ZodBoolean) return "toggle";
  if (schema instanceof z.ZodNumber) return "number";
  if (schema instanceof z.ZodArray) return typeOf(schema.element) === "json" ? "json" : "list";
  if (schema instanceof z.ZodRecord) return "pairs";
  if (schema instanceof z.ZodUnknown || schema instanceof z.ZodObject) return "json";
  return schema instanceof z.ZodUnion && schema.options.some((option) => typeOf(option) === "list")
    ? "list"
    : "text";
}
