import * as z from "zod";
import { LIMITS } from "../core/index.ts";
import { parseAs } from "./parse.ts";

/**
 * Parses what a caller wrote. Where the schema has no such value, `null` leaves a field out, `"5"`
 * and `"true"` are a number and a boolean, and one text is a list of one. Models write all of these.
 */
export function parseInput<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = schema.safeParse(value);
  return parsed.success ? parsed.data : parseAs(schema, asMeant(schema, value), what);
}

function asMeant(given: z.core.$ZodType | undefined, value: unknown): unknown {
  const schema = given instanceof z.ZodOptional ? given.unwrap() : given;
  if (typeof value === "string") return textAsMeant(schema, value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    return schema instanceof z.ZodArray
      ? value.map((item) => asMeant(schema.element, item))
      : value;
  }
  if (!(schema instanceof z.ZodObject || schema instanceof z.ZodRecord)) return value;
  const shape = new Map(schema instanceof z.ZodObject ? Object.entries(schema.shape) : []);
  const fields = Object.entries(value).flatMap(([name, part]) => {
    const field = schema instanceof z.ZodRecord ? schema.valueType : shape.get(name);
    const isLeftOut = part === null && !(field && z.safeParse(field, null).success);
    return isLeftOut ? [] : [[name, asMeant(field, part)]];
  });
  return Object.fromEntries(fields);
}

function textAsMeant(schema: z.core.$ZodType | undefined, text: string): unknown {
  // `1.500` is fifteen hundred in much of the world.
  if (schema instanceof z.ZodNumber && /^\d+(?:\.\d\d?)?$/.test(text)) return Number(text);
  if (schema instanceof z.ZodBoolean && /^(?:true|false)$/.test(text)) return text === "true";
  // A text in brackets is a list that was encoded twice.
  return schema instanceof z.ZodArray && !text.startsWith("[") ? [text] : text;
}

/** Why `value` would not come back as it was sent, if it would not. */
function flawIn(value: unknown, level: number): string | undefined {
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    return "a number beyond 2^53 would lose digits: send it as a string";
  }
  if (typeof value !== "object" || value === null) return undefined;
  if (level === LIMITS.jsonLevels) return `it is nested more than ${LIMITS.jsonLevels} deep`;
  for (const part of Object.values(value)) {
    const flaw = flawIn(part, level + 1);
    if (flaw !== undefined) return flaw;
  }
  return undefined;
}

/** A caller's own data. It is shallow enough for whatever walks it to have the stack for that. */
export const jsonValue = z.unknown().check((context) => {
  const message = context.value === undefined ? "it is missing" : flawIn(context.value, 0);
  if (message !== undefined) context.issues.push({ code: "custom", message, input: context.value });
});
