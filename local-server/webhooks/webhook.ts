import * as z from "zod";
import { network } from "../link/index.ts";

/** What a webhook sends by default. */
export const RAISED = "bus.attention.raised";

export const webhookRecord = z.object({
  name: z.string(),
  /** Random. It tells apart two webhooks that have had one name, and their alerts. */
  id: z.string(),
  url: z.string(),
  /** In base64, without its `whsec_`. */
  secret: z.string(),
  network,
  types: z.array(z.string()),
  messageText: z.boolean(),
  addedAt: z.number(),
  deliveredAt: z.number().nullable(),
  failure: z.string().nullable(),
  /** The events that retention dropped unread, of which no alert has told yet. */
  missed: z.number(),
});
export type Webhook = z.infer<typeof webhookRecord>;
