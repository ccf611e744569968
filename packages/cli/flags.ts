import { z } from "zod";
import { flagFor } from "../core/messages/kinds.ts";
import { allFieldsOf } from "../protocol/commands.ts";
import { flagStyles, type Verb } from "../protocol/operation.ts";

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
  refusal: string | undefined;
}

const derived = new WeakMap<Verb, Flag[]>();

export function flagsOf(verb: Verb): Flag[] {
  const flags =
    derived.get(verb) ??
    Object.entries(allFieldsOf(verb)).map(([field, schema]) => toFlag(field, schema));
  derived.set(verb, flags);
  return flags;
}

function toFlag(field: string, schema: z.core.$ZodType): Flag {
  const { flag = field, value = "VALUE", refusal } = flagStyles.get(schema) ?? {};
  const required = !(schema instanceof z.ZodOptional);
  const type = typeOf(schema instanceof z.ZodOptional ? schema.unwrap() : schema);
  const name = flag.length === 1 ? `-${flag}` : flagFor(flag);
  return {
    field,
    name,
    type,
    required,
    value,
    description: z.globalRegistry.get(schema)?.description ?? "",
    refusal,
  };
}

function typeOf(schema: z.core.$ZodType): Flag["type"] {
  if (schema instanceof z.ZodBoolean) return "toggle";
  if (schema instanceof z.ZodNumber) return "number";
  if (schema instanceof z.ZodArray) return "list";
  if (schema instanceof z.ZodRecord) return "pairs";
  if (schema instanceof z.ZodUnknown || schema instanceof z.ZodObject) return "json";
  return schema instanceof z.ZodUnion && schema.options.some((option) => typeOf(option) === "list")
    ? "list"
    : "text";
}
