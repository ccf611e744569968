import {
  BusError,
  boundedText,
  LIMITS,
  parseMoment,
  pastLimit,
} from "../../packages/base/core/index.ts";
import {
  type Entry,
  type EventPage,
  type eventOperations,
  fellBehind,
  foreignName,
  type InputOf,
  parseAs,
  type ResultOf,
} from "../../packages/base/protocol/index.ts";
import type { HandlersFor } from "../base/index.ts";
import { deadLetterHandlers } from "./dead-letter-handlers.ts";
import { groupHandlers } from "./group-handlers.ts";
import { isHidden } from "./privacy.ts";
import { search } from "./search.ts";
import type { Stream } from "./stream.ts";
import type { StreamCall, StreamNeeds } from "./streams.ts";

const DEFAULT_ENTRIES = 100;
const PAYLOAD_BYTES = 64 * 1024;

function parseRef(ref: string): string {
  return boundedText("the ref", ref, LIMITS.resourceChars);
}

/** The id after which a query starts, or undefined for one that wants the newest entries. */
function startOf(
  { after, since }: InputOf<"events">,
  { table }: Stream,
  now: number,
): number | undefined {
  if (since === undefined) return after;
  const earlier = table.lastBefore(parseMoment("--since", since, now));
  return earlier === undefined ? (after ?? table.dropped) : Math.max(earlier, after ?? 0);
}

async function events(input: InputOf<"events">, call: StreamCall): Promise<EventPage> {
  const { streams, clock } = call.services;
  const stream = streams[input.stream ?? "events"];
  if (input.follow) {
    const instead = "Run bus events --follow there, or pass --after ID --wait 5m here";
    throw new BusError("invalid", `--follow needs a terminal. ${instead}`);
  }
  const { head } = stream.table;
  if (input.after !== undefined && input.after > head) {
    throw new BusError(
      "not_found",
      `the ${stream.name} stream ends at ${head}, so ${input.after} is from another home. Start again with --after 0`,
    );
  }
  const grew = stream.waitUpTo(input.wait, call);
  const query = {
    type: input.type?.trim().replace(/\.?\*?$/, "") || undefined,
    refs: input.ref === undefined ? undefined : await call.keysOfRef(parseRef(input.ref)),
    hides: call.confinedTo === null ? undefined : ({ envelope }: Entry) => isHidden(envelope, call),
    limit: input.n ?? DEFAULT_ENTRIES,
  };
  const after = startOf(input, stream, clock.wall());
  let page = await search(stream, clock, { ...query, after });
  while (page.entries.length + page.missed === 0) {
    // The stream may have grown during the search, and that wakes nobody.
    const behind = input.wait !== undefined && page.next < stream.table.head;
    if (!(page.more || behind || (await grew()))) break;
    page = await search(stream, clock, { ...query, after: page.next });
  }
  if (page.missed > 0) call.notes.push(fellBehind(page.missed));
  if (page.more) {
    const rest = after === undefined ? "0 for all of them" : `${page.next} for the rest`;
    call.notes.push(`more matched. Pass --after ${rest}`);
  }
  return page;
}

function groupIsBehind({ services, caller: { program } }: StreamCall): BusError {
  const group = services.streams.groups.furthestBehind("commands")?.record.name;
  return new BusError(
    "limit",
    `the commands stream is full of entries that the group ${group} has yet to get or to ack, so nothing was published. ` +
      `Let it catch up, or delete it: ${program} stream forget commands --group ${group}`,
    { group },
  );
}

async function publish(input: InputOf<"publish">, call: StreamCall): Promise<ResultOf<"publish">> {
  const { streams } = call.services;
  const { type, payload = {}, stream = "events", target, correlation_id, session_id } = input;
  const publisher = call.caller.thread ?? undefined;
  if ((input.source ?? publisher) === undefined) {
    throw new BusError("invalid", "source is missing: pass --source NAME, or set BUS_THREAD");
  }
  const source = input.source ?? parseAs(foreignName, publisher, "your thread as the source");
  const json = JSON.stringify(payload);
  if (Buffer.byteLength(json) > PAYLOAD_BYTES) {
    throw pastLimit("payload", PAYLOAD_BYTES, "bytes (64 KiB)");
  }
  // Only a path waits, so calls in flight together are otherwise published in order.
  const key = input.ref === undefined ? null : call.keyOfRef(parseRef(input.ref));
  const ref = key instanceof Promise ? await key : key;
  if (stream === "commands" && streams.commands.isFull()) throw groupIsBehind(call);
  const origin = { source, target, correlation_id, session_id, publisher };
  const row = streams[stream].publish(type, ref, json, origin);
  if (stream === "events") streams.latest.note(row, session_id);
  return { stream, stream_id: row.id };
}

export const eventHandlers: HandlersFor<Omit<typeof eventOperations, "snapshot">, StreamNeeds> = {
  events,
  publish,
  ...groupHandlers,
  ...deadLetterHandlers,
};
