import { z } from "zod";

const made = new WeakMap<z.ZodType, z.ZodType>();

/** `schema`, several times quicker. Compiling takes milliseconds, so it waits for the first use. */
export function compiled<T>(schema: z.ZodType<T>): z.ZodType<T> {
  if (!made.has(schema)) made.set(schema, z.compile(schema));
  // A schema and its compiled form have one type, which the map cannot say.
  return made.get(schema) as z.ZodType<T>;
}
