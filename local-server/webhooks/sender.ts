import { hash } from "node:crypto";
import * as z from "zod";
import { MINUTE, SECOND } from "../../packages/base/core/index.ts";
import type { Alert, Entry, EventPage } from "../../packages/base/protocol/index.ts";
import { Sleepers } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { type Group, type Streams, search } from "../events/index.ts";
import { type AlertNeeds, alertOf, testAlert } from "./alert.ts";
import { ANSWER_WITHIN_MS, post } from "./post.ts";
import { RAISED, type Webhook } from "./webhook.ts";

const CONSUMER = "bus";
const ENTRIES_PER_ALERT = 1_000;
/** The stream is read at most this often, so that a busy server pays for a webhook once a second. */
const READ_EVERY_MS = SECOND;
/** A burst ends when nothing has matched for this long, or after `MOST_LULLS` of them. */
const LULL_MS = 2 * SECOND;
const MOST_LULLS = 10;
const LONGEST_BACKOFF_MS = 10 * MINUTE;

export interface SenderNeeds extends Foundation, AlertNeeds {
  streams: Streams;
}

/** Stores what a sender changed in its webhook, and counts its tries. */
export interface SenderOwner {
  save(webhook: Webhook): void;
  tries: { delivered: number; failed: number };
}

function backoffMs(tries: number): number {
  return Math.min(ANSWER_WITHIN_MS * 2 ** (tries - 1), LONGEST_BACKOFF_MS);
}

const raisedAgain = z.object({ for_webhook: z.string() });

function isForAnother({ envelope: { type, payload } }: Entry, { name }: Webhook): boolean {
  return type === RAISED && (raisedAgain.safeParse(payload).data?.for_webhook ?? name) !== name;
}

/**
 * The one consumer of a webhook's group. An alert is a batch of that group, and is acked once the
 * receiver has it. So the group brings back one that failed, also after a crash, and in the end makes
 * dead letters of it. New events wait in the stream meanwhile, and form the next alert.
 */
export class Sender {
  private readonly stopping = new AbortController();
  private readonly sleepers: Sleepers;

  constructor(
    private readonly needs: SenderNeeds,
    readonly webhook: Webhook,
    readonly group: Group,
    private readonly owner: SenderOwner,
  ) {
    this.sleepers = new Sleepers(needs.clock);
  }

  start(): void {
    this.run().catch((error: unknown) => {
      if (!this.stopping.signal.aborted) this.needs.store.fail(error);
    });
  }

  stop(): void {
    this.stopping.abort();
  }

  /** Resolves with why it failed, or null. */
  async test(): Promise<string | null> {
    const { clock, link } = this.needs;
    const alert = testAlert(this.webhook, link.server, clock.wall());
    const failure = await this.send(clock.randomId(), alert).catch((error: unknown) => {
      if (this.stopping.signal.aborted) return "it was removed, or the server is stopping";
      throw error;
    });
    if (failure === null) this.group.redeliverAll();
    return failure;
  }

  private async run(): Promise<never> {
    const { events } = this.needs.streams;
    const { group } = this;
    const signal = (): AbortSignal => this.stopping.signal;
    const hasNew = (): boolean =>
      group.pendingCount() === 0 && group.record.cursor < events.table.head;
    for (;;) {
      while (!group.hasOverdue() && !hasNew()) {
        await this.unlessStopped(events.waitUpTo("1m", { signal })());
      }
      await this.pause(READ_EVERY_MS);
      const entries = hasNew() ? await this.takeBurst() : this.takeOverdue();
      if (entries.length > 0) await this.deliver(entries);
    }
  }

  private async takeBurst(): Promise<Entry[]> {
    let page = await this.findNew();
    let seen = 0;
    for (let lulls = 0; lulls < MOST_LULLS && page.entries.length > seen && !page.more; lulls++) {
      seen = page.entries.length;
      await this.pause(LULL_MS);
      page = await this.findNew();
    }
    const ids = page.entries.map(({ stream_id }) => stream_id);
    const dueAt = this.needs.streams.groups.catchUp() + backoffMs(1);
    this.group.takeFound(CONSUMER, ids, page.next, dueAt);
    this.noteMissed(page.missed);
    return page.entries;
  }

  private findNew(): Promise<EventPage> {
    const { streams, clock } = this.needs;
    const after = this.group.record.cursor;
    const hides = (entry: Entry): boolean => isForAnother(entry, this.webhook);
    const query = { after, type: this.webhook.types, hides, limit: ENTRIES_PER_ALERT };
    return this.unlessStopped(search(streams.events, clock, query));
  }

  private takeOverdue(): Entry[] {
    const now = this.needs.streams.groups.catchUp();
    const { entries, missed } = this.group.take(CONSUMER, ENTRIES_PER_ALERT, now, backoffMs);
    this.noteMissed(missed);
    return entries;
  }

  private async deliver(entries: Entry[]): Promise<void> {
    const { webhook, needs } = this;
    const ids = entries.map(({ stream_id }) => stream_id);
    // The same at each try, so that a receiver can drop repeats.
    const id = hash("sha256", `${webhook.id} ${ids}`).slice(0, 32);
    const alert = alertOf(webhook, entries, needs);
    await this.unlessStopped(needs.store.durable());
    if ((await this.send(id, alert)) !== null) return;
    this.group.ack(ids);
    this.noteMissed(-alert.data.missed);
  }

  private async send(id: string, alert: Alert): Promise<string | null> {
    const { webhook, owner } = this;
    const { clock, log } = this.needs;
    const posted = post(webhook, `msg_${id}`, alert, clock, this.stopping.signal);
    const failure = await this.unlessStopped(posted);
    if (failure === null) webhook.deliveredAt = clock.wall();
    else log.warn({ webhook: webhook.name, why: failure }, "an alert was not delivered");
    webhook.failure = failure;
    owner.tries[failure === null ? "delivered" : "failed"]++;
    owner.save(webhook);
    return failure;
  }

  private noteMissed(count: number): void {
    if (count === 0) return;
    this.webhook.missed += count;
    this.owner.save(this.webhook);
  }

  private pause(ms: number): Promise<void> {
    return this.unlessStopped(this.sleepers.sleep(CONSUMER, ms, this.stopping.signal));
  }

  /** Every wait goes through here, so that a sender which was stopped writes nothing more. */
  private async unlessStopped<T>(work: Promise<T>): Promise<T> {
    const result = await work;
    this.stopping.signal.throwIfAborted();
    return result;
  }
}
