import { assert } from "../../packages/base/core/index.ts";
import type { AttentionItem } from "../../packages/base/protocol/index.ts";
import { type Store, Table } from "../store/index.ts";
import { ANSWER_WITHIN_MS } from "./post.ts";
import { Sender, type SenderNeeds, type SenderOwner } from "./sender.ts";
import { RAISED, type Webhook, webhookRecord } from "./webhook.ts";

/** No caller can name a group with a slash, and so none can take or ack a webhook's events. */
function groupOf({ name }: Webhook): string {
  return `webhook/${name}`;
}

export function webhookIds(store: Store): string[] {
  return store.all<{ id: string }>("SELECT id FROM webhooks").map(({ id }) => id);
}

/** The webhooks of this server, each with its sender. */
export class Webhooks implements SenderOwner {
  readonly tries = { delivered: 0, failed: 0 };
  readonly senders = new Map<string, Sender>();
  private readonly table: Table<Webhook>;

  constructor(private readonly needs: SenderNeeds) {
    this.table = new Table(needs.store, "webhooks", webhookRecord, ["name"]);
    for (const webhook of this.table.values()) this.addSender(webhook);
  }

  start(): void {
    for (const sender of this.senders.values()) sender.start();
  }

  /** The items that are `open` are raised again, for this webhook alone. */
  add(webhook: Webhook, maxTries: number, open: AttentionItem[]): Sender {
    const { groups, events } = this.needs.streams;
    const rules = { ackWithinMs: ANSWER_WITHIN_MS, maxTries };
    groups.create({
      stream: "events",
      name: groupOf(webhook),
      cursor: events.table.head,
      ...rules,
    });
    this.save(webhook);
    events.record("bus.webhook.added", null, { name: webhook.name });
    for (const item of open) events.record(RAISED, null, { ...item, for_webhook: webhook.name });
    const sender = this.addSender(webhook);
    sender.start();
    return sender;
  }

  remove(sender: Sender): void {
    const { groups, events } = this.needs.streams;
    const { name } = sender.webhook;
    sender.stop();
    groups.forget(sender.group);
    this.senders.delete(name);
    this.table.delete(name);
    events.record("bus.webhook.removed", null, { name });
  }

  keepOnly(ids: string[]): void {
    for (const sender of this.senders.values()) {
      if (!ids.includes(sender.webhook.id)) this.remove(sender);
    }
  }

  save(webhook: Webhook): void {
    this.table.set(webhook);
  }

  close(): void {
    for (const sender of this.senders.values()) sender.stop();
  }

  private addSender(webhook: Webhook): Sender {
    const group = this.needs.streams.groups.get("events", groupOf(webhook));
    assert(group, "a webhook has its group");
    const sender = new Sender(this.needs, webhook, group, this);
    this.senders.set(webhook.name, sender);
    return sender;
  }
}
