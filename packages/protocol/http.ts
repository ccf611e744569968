import { z } from "zod";
import type { Answer } from "./operation.ts";
import { failure } from "./records.ts";

export const COMMANDS_PATH = "/api/commands";
export const HANDOVERS_PATH = "/api/handovers";

/** A request with `confirm` here gets an id back, and confirms its messages under that id. */
export const HANDOVER_HEADER = "bus-handover";

export const confirmation = z.strictObject({
  written: z.boolean(),
  count: z.int().min(0).optional(),
});

export const answerSchema: z.ZodType<Answer> = z.discriminatedUnion("ok", [
  z.object({
    ok: z.literal(true),
    result: z.unknown(),
    exit_code: z.int(),
    notes: z.array(z.string()),
    replayed: z.literal(true).optional(),
  }),
  z.object({ ok: z.literal(false), error: failure.loose(), exit_code: z.int() }),
]);
