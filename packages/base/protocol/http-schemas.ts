import { z } from "zod";
import { type ErrorCode, EXIT_CODES } from "../core/errors.ts";

export const confirmation = z.strictObject({
  written: z.boolean(),
  count: z.int().min(0).optional(),
});

const ERROR_CODES = Object.keys(EXIT_CODES).filter((code): code is ErrorCode => code in EXIT_CODES);

export const successSchema = z.object({
  ok: z.literal(true),
  result: z.unknown(),
  exit_code: z.int(),
  notes: z.array(z.string()),
  replayed: z.literal(true).optional(),
});

export const failedSchema = z.object({
  ok: z.literal(false),
  error: z.looseObject({ code: z.enum(ERROR_CODES), message: z.string() }),
  exit_code: z.int(),
});
