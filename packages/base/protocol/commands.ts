import * as z from "zod";
import { EXIT_CODES } from "../core/index.ts";
import { catalogue, type OperationName } from "./catalogue.ts";
import { field, type Operation, type Verb } from "./operation.ts";
import { parseAs } from "./parse.ts";

export const idempotencyKey = field(
  z
    .string()
    .regex(/^[ -~]{1,255}$/, "it takes 1 to 255 printable ASCII characters")
    .optional(),
  "Makes a repeat within 24h return the first answer, and change nothing",
  { value: "KEY" },
);

/** Takes the idempotency key out of an input, which leaves the operation's own fields. */
export function splitKey(input: unknown): { key: string | undefined; fields: unknown } {
  if (!(input instanceof Object && "idempotency_key" in input)) {
    return { key: undefined, fields: input };
  }
  const { idempotency_key: key, ...fields } = input;
  return { key: parseAs(idempotencyKey, key ?? undefined, "the idempotency key"), fields };
}

/** Every field that a caller may pass: the verb's own, and for a change its idempotency key. */
export function allFieldsOf(verb: Verb | Operation): z.ZodRawShape {
  const changes = "access" in verb && verb.access !== "read";
  return changes ? { ...verb.input.shape, idempotency_key: idempotencyKey } : verb.input.shape;
}

export function jsonSchemaOf(fields: z.ZodRawShape): Record<string, unknown> {
  const { $schema, ...schema } = z.toJSONSchema(z.strictObject(fields), { io: "input" });
  return schema;
}

export function commandSchema(name: OperationName): Record<string, unknown> {
  return jsonSchemaOf({ op: z.literal(name), ...allFieldsOf(catalogue[name]) });
}

export const confirmation = z.strictObject({
  written: z.boolean(),
  count: z.int().min(0).optional(),
});

export const successSchema = z.object({
  ok: z.literal(true),
  result: z.unknown(),
  exit_code: z.int(),
  notes: z.array(z.string()),
  replayed: z.literal(true).optional(),
});

export const failedSchema = z.object({
  ok: z.literal(false),
  error: z.looseObject({ code: z.enum(Object.keys(EXIT_CODES)), message: z.string() }),
  exit_code: z.int(),
});
