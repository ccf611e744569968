import { z } from "zod";
import { compiled } from "./compiled.ts";
import { parseAs } from "./parse.ts";

/**
 * Parses what a caller wrote. A field that is `null` counts as left out, which is how most
 * languages and models say that, unless `null` is a value of that field.
 */
export function parseInput<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const parsed = compiled(schema).safeParse(value);
  return parsed.success ? parsed.data : parseAs(schema, withoutNulls(schema, value), what);
}

function withoutNulls(given: z.core.$ZodType | undefined, value: unknown): unknown {
  const schema = given instanceof z.ZodOptional ? given.unwrap() : given;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    if (!(schema instanceof z.ZodArray)) return value;
    return value.map((item) => withoutNulls(schema.element, item));
  }
  if (!(schema instanceof z.ZodObject || schema instanceof z.ZodRecord)) return value;
  const shape = new Map(schema instanceof z.ZodObject ? Object.entries(schema.shape) : []);
  const fields = Object.entries(value).flatMap(([name, part]) => {
    const field = schema instanceof z.ZodRecord ? schema.valueType : shape.get(name);
    const isLeftOut = part === null && !(field && z.safeParse(field, null).success);
    return isLeftOut ? [] : [[name, withoutNulls(field, part)]];
  });
  return Object.fromEntries(fields);
}
