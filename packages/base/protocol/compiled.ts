import { z } from "zod";

const made = new WeakMap<z.ZodType, z.ZodType>();

/** `schema`, several times quicker. Compiling takes milliseconds, so it waits for the first use. */
export function compiled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const known = made.get(schema) ?? made.set(schema, z.compile(schema)).get(schema);
  // A schema and its compiled form have one type, which the map cannot say.
  return known as z.ZodType<T>;
}
