import { z } from "zod";
import { type ErrorCode, EXIT_CODES } from "../core/errors.ts";
import type { Answer } from "./operation.ts";

export const COMMANDS_PATH = "/api/commands";
export const HANDOVERS_PATH = "/api/handovers";

/** A request with `confirm` here gets an id back, and confirms its messages under that id. */
export const HANDOVER_HEADER = "bus-handover";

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

export const answerSchema: z.ZodType<Answer> = z.discriminatedUnion("ok", [
  successSchema,
  failedSchema,
]);
