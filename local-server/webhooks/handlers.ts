import { BusError, pastLimit, timestamp } from "../../packages/base/core/index.ts";
import type { InputOf, WebhookRow, webhookOperations } from "../../packages/base/protocol/index.ts";
import type { Attention } from "../attention/index.ts";
import type { Call, Foundation, HandlersFor } from "../base/index.ts";
import { isOfType, type Streams, search } from "../events/index.ts";
import { environmentOf, routeTo } from "../link/index.ts";
import { MAKE_SECRET, parseName, parseTypes, readSecret, readUrl } from "./input.ts";
import type { Sender } from "./sender.ts";
import { RAISED } from "./webhook.ts";
import type { Webhooks } from "./webhooks.ts";

const MOST_WEBHOOKS = 20;
/** About a day of them, so that a night without a network makes no dead letter. */
const DEFAULT_TRIES = 150;
const DEFAULT_NAME = "alerts";

interface WebhookNeeds extends Foundation {
  webhooks: Webhooks;
  attention: Attention;
  streams: Streams;
}
type WebhookCall = Call<WebhookNeeds>;

function rowOf({ webhook, group }: Sender): WebhookRow {
  const { name, types, messageText, addedAt, deliveredAt, failure, missed } = webhook;
  return {
    name,
    types,
    message_text: messageText,
    added: timestamp(addedAt),
    delivered: deliveredAt === null ? null : timestamp(deliveredAt),
    failure,
    pending: group.pendingCount(),
    missed,
  };
}

/** Whoever has written to an agent must not get the fleet's events sent away, or its alerts stopped. */
function requirePerson({ caller, services }: WebhookCall): void {
  const isHosted = caller.thread !== null && services.threads.get(caller.thread)?.hosted;
  if (!isHosted && !caller.conversations?.length) return;
  throw new BusError(
    "forbidden",
    "webhooks are for this machine's user, and not for an agent. Ask your user to run this in a terminal",
  );
}

function freeName({ senders }: Webhooks): string {
  let name = DEFAULT_NAME;
  for (let n = 2; senders.has(name); n++) name = `${DEFAULT_NAME}-${n}`;
  return name;
}

/** A misspelt type would never alert anybody. */
async function noteUnseen(
  types: string[],
  { services, notes, caller }: WebhookCall,
): Promise<void> {
  for (const type of types.filter((one) => !isOfType(RAISED, one))) {
    const { entries } = await search(services.streams.events, services.clock, { type, limit: 1 });
    if (entries.length > 0) continue;
    notes.push(
      `no event has had the type ${type} yet. If you expected some, compare it with those in: ${caller.program} events`,
    );
  }
}

async function add(input: InputOf<"webhook.add">, call: WebhookCall): Promise<WebhookRow> {
  requirePerson(call);
  const { webhooks, attention, clock } = call.services;
  const { program } = call.caller;
  const url = await readUrl(input, call);
  const secret =
    input.secret_file === undefined
      ? Buffer.from(clock.randomBytes(32)).toString("base64")
      : await readSecret(input.secret_file, call);
  const network = { ca: null, environment: await environmentOf(call) };
  // Refuses a proxy that cannot be used.
  routeTo(url, network);
  const types = parseTypes(input.types);
  await noteUnseen(types, call);
  const name = input.name === undefined ? freeName(webhooks) : parseName(input.name);

  const others = [...webhooks.senders.values()].map(({ webhook }) => webhook);
  const same = others.find((other) => other.name === name || other.url === url);
  if (same) {
    const remove = `${program} webhook remove ${same.name}`;
    const what = same.url === url ? "has that URL" : "exists";
    throw new BusError(
      "conflict",
      `the webhook ${same.name} ${what}. To change it, first: ${remove}`,
    );
  }
  if (others.length >= MOST_WEBHOOKS) throw pastLimit("one more", MOST_WEBHOOKS, "webhooks");

  const messageText = input.message_text ?? false;
  const given = { name, url, secret, network, types, messageText };
  const unused = { addedAt: clock.wall(), deliveredAt: null, failure: null, missed: 0 };
  const webhook = { id: clock.randomId(), ...given, ...unused };
  const open = types.some((type) => isOfType(RAISED, type)) ? attention.announced() : [];
  const sender = webhooks.add(webhook, input.max_tries ?? DEFAULT_TRIES, open);
  const first = open.length > 0 ? "what needs a person now, and then " : "";
  call.notes.push(
    `it sends ${first}what happens from now on. Try it with: ${program} webhook test ${name}`,
  );
  if (input.secret_file === undefined) {
    call.notes.push(
      `its secret is random, and never shown. A receiver that verifies needs a --secret-file, from: ${MAKE_SECRET}`,
    );
  }
  return rowOf(sender);
}

function requireSender(typed: string, call: WebhookCall): Sender {
  requirePerson(call);
  const sender = call.services.webhooks.senders.get(typed.trim().toLowerCase());
  if (sender) return sender;
  // What was typed is not repeated: it may be the URL.
  const see = `See: ${call.caller.program} webhook list`;
  throw new BusError("not_found", `no webhook has that name. ${see}`);
}

async function test({ name }: InputOf<"webhook.test">, call: WebhookCall): Promise<WebhookRow> {
  const sender = requireSender(name, call);
  const failure = await sender.test();
  if (failure === null) return rowOf(sender);
  throw new BusError("unavailable", `${sender.webhook.name} did not take the test: ${failure}`);
}

function remove({ name }: InputOf<"webhook.remove">, call: WebhookCall): WebhookRow {
  const sender = requireSender(name, call);
  const row = rowOf(sender);
  call.services.webhooks.remove(sender);
  return row;
}

export const webhookHandlers: HandlersFor<typeof webhookOperations, WebhookNeeds> = {
  "webhook.add": add,
  "webhook.list": (_input: InputOf<"webhook.list">, { services }: WebhookCall): WebhookRow[] =>
    [...services.webhooks.senders.values()].map(rowOf),
  "webhook.test": test,
  "webhook.remove": remove,
};
