import * as z from "zod";
import type { Entry } from "../envelope.ts";
import { field, operation, optional, optionalText, text, toggle } from "../operation.ts";
import type { MessageRow } from "./messages.ts";

/** It has no part of the URL, since even a host's name may be the secret. */
export interface WebhookRow {
  name: string;
  types: string[];
  message_text: boolean;
  added: string;
  /** When the receiver last took an alert. */
  delivered: string | null;
  /** Why the last try failed, if it did. */
  failure: string | null;
  /** The events of the alert that is under way. */
  pending: number;
  /** The events that retention dropped unread. The next alert tells of them. */
  missed: number;
}

export type AlertEntry = Entry & { message?: MessageRow };

/** What a receiver gets. Slack reads `text` and the three flags, and programs the rest. */
export interface Alert {
  type: "bus.alert" | "bus.test";
  timestamp: string;
  text: string;
  mrkdwn: false;
  unfurl_links: false;
  unfurl_media: false;
  data: { server: string | null; webhook: string; entries: AlertEntry[]; missed: number };
}

const named = z.strictObject({ name: text("NAME", "The webhook, from `webhook list`") });

export const webhookOperations = {
  "webhook.add": operation<WebhookRow>()({
    summary: "Send alerts to a URL: by default, what needs a person",
    example: "--url-file slack.url",
    access: "admin",
    positionals: ["url"],
    input: z.strictObject({
      url: optionalText("URL", "Where to post. It is never shown again"),
      url_file: optionalText("FILE", "Has the URL, which keeps it out of your shell's history"),
      name: optionalText("NAME", "What to call it (default alerts)"),
      types: field(
        z.array(z.string()).max(32).optional(),
        "Events of this type, and those below it (default bus.attention.raised)",
        { value: "TYPE", flag: "type" },
      ),
      secret_file: optionalText("FILE", "Has the whsec_… secret with which the receiver verifies"),
      message_text: toggle("Also send the text of each message that an event is about"),
      max_tries: optional(
        "N",
        z.int().min(1).max(1000),
        "Before it is a dead letter (default 150, about a day)",
      ),
      allow_plaintext: toggle("Allow http:// beyond loopback"),
    }),
  }),
  "webhook.list": operation<WebhookRow[]>()({
    summary: "List the webhooks, and how each is doing",
    access: "admin",
    effect: "none",
    minor: true,
    input: z.strictObject({}),
  }),
  "webhook.test": operation<WebhookRow>()({
    summary: "Send a test alert now. If it arrives, an alert that has failed is tried at once",
    example: "alerts",
    access: "admin",
    effect: "repeatable",
    minor: true,
    positionals: ["name"],
    input: named,
  }),
  "webhook.remove": operation<WebhookRow>()({
    summary: "Delete a webhook, with the alerts that it has yet to send",
    example: "alerts",
    access: "admin",
    minor: true,
    positionals: ["name"],
    input: named,
  }),
};
