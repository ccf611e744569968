import * as z from "zod";
import { HISTORY_TYPES, type PlacedEntry } from "../core/history/index.ts";
import { extent, force } from "./records.ts";

export const placedEntry: z.ZodType<PlacedEntry> = z.object({
  place: z.int(),
  entry: z.object({
    at: z.number(),
    type: z.enum(HISTORY_TYPES),
    key: z.string(),
    extent: extent.optional(),
    owner: z.string(),
    reason: z.string(),
    token: z.number().optional(),
    beganAt: z.number().optional(),
    cause: z.string().optional(),
    forced: force.optional(),
  }),
});
