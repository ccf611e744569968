import { SECOND } from "../packages/base/core/index.ts";
import type { InputOf, ResultOf } from "../packages/base/protocol/index.ts";
import type { Call } from "./base/index.ts";
import { countsOf } from "./server-handlers.ts";
import type { Services } from "./services.ts";

/** A name that ends in `_total` is a counter. With a `label`, there is a number for each of its values. */
type Metric = [name: string, help: string, value: number | Record<string, number>, label?: string];

/** Any key may read these, so no label holds what a user chose. */
function measure(services: Services): Metric[] {
  const { attention, clock, link, streams, webhooks } = services;
  const counts = countsOf(services);
  const { counts: items, oldest } = attention.tally();
  const oldestMs = oldest === null ? 0 : Math.max(0, clock.wall() - Date.parse(oldest));
  const senders = [...webhooks.senders.values()];
  const failing = senders.filter(({ webhook }) => webhook.failure !== null);
  const published = { events: streams.events.table.head, commands: streams.commands.table.head };
  return [
    ["attention_items", "What needs a person, in the whole fleet", items, "kind"],
    ["attention_oldest_seconds", "The age of the oldest of those, or 0", oldestMs / SECOND],
    ["threads", "Active threads", counts.threads],
    ["threads_joined", "Threads in the shared space", counts.joined],
    ["claims", "Claims held here", { local: counts.claims, shared: counts.shared_claims }, "scope"],
    ["waiters", "Places on local wait lists", counts.waiters],
    ["messages_undelivered", "Messages that wait for their recipients", counts.undelivered],
    ["asks_unanswered", "Asks that have no answer", counts.unanswered],
    ["dead_letters", "Dead letters", streams.deadLetters.count],
    ["entries_total", "The newest id in each stream", published, "stream"],
    ["relay_configured", "1 if this server has a relay", Number(link.config !== null)],
    ["relay_connected", "1 while it is connected", Number(link.state === "connected")],
    ["webhooks", "Webhooks", senders.length],
    ["webhooks_failing", "Webhooks whose last try failed", failing.length],
    ["webhook_tries_total", "Tries to send an alert", webhooks.tries, "result"],
    ["resident_bytes", "The memory of the server's process", process.memoryUsage.rss()],
  ];
}

export async function metrics(
  _input: InputOf<"metrics">,
  { services }: Call<Services>,
): Promise<ResultOf<"metrics">> {
  const measured = measure(services);
  // A server that nobody scrapes never loads it.
  const { Counter, Gauge, Registry } = await import("prom-client");
  const registry = new Registry();
  for (const [name, help, value, label = ""] of measured) {
    const labelNames = label ? [label] : [];
    const named = { name: `bus_${name}`, help, labelNames, registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(named) : new Gauge(named);
    if (typeof value === "number") metric.inc(value);
    else for (const [one, count] of Object.entries(value)) metric.inc({ [label]: one }, count);
  }
  return { text: await registry.metrics() };
}
