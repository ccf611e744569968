import type { WebhookRow } from "../../../base/protocol/index.ts";
import { listOf, type Printers, spaced } from "./printer.ts";

function webhookLine(row: WebhookRow): string {
  const { name, types, message_text, delivered, failure, pending, missed } = row;
  return spaced(
    name,
    types.join(","),
    message_text && "with messages' text",
    delivered && `last delivered ${delivered}`,
    pending > 0 && `${pending} pending`,
    missed > 0 && `${missed} missed`,
    failure && `failing: ${failure}`,
  );
}

export const webhookPrinters = {
  "webhook.add": (row: WebhookRow): string => `added ${webhookLine(row)}`,
  "webhook.list": listOf(webhookLine, "no webhooks"),
  "webhook.test": ({ name }: WebhookRow): string => `${name} took the test`,
  "webhook.remove": (row: WebhookRow): string => `removed ${webhookLine(row)}`,
} satisfies Partial<Printers>;
