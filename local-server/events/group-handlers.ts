import { BusError } from "../../packages/base/core/index.ts";
import {
  type Consumed,
  fellBehind,
  type GroupRow,
  type InputOf,
  type ResultOf,
  type StreamName,
} from "../../packages/base/protocol/index.ts";
import type { Group } from "./group.ts";
import { asShown } from "./privacy.ts";
import type { StreamCall } from "./streams.ts";

const DEFAULT_ENTRIES = 10;

export function requireGroup(name: { stream: StreamName; group: string }, call: StreamCall): Group {
  const group = call.services.streams.groups.get(name.stream, name.group);
  if (group) return group;
  throw new BusError(
    "not_found",
    `the ${name.stream} stream has no group ${name.group}. See: ${call.caller.program} stream groups`,
  );
}

/** A narrow key's consumers are `THREAD` and `THREAD:…`, so it cannot pass for another. */
function consumerOf(named: string | undefined, { caller, confinedTo }: StreamCall): string | null {
  if (named === undefined) return caller.thread;
  return isOwnConsumer(named, confinedTo) ? named : `${confinedTo}:${named}`;
}

function isOwnConsumer(consumer: string | undefined, confinedTo: string | null): boolean {
  return confinedTo === null || consumer?.split(":")[0] === confinedTo;
}

async function consume(input: InputOf<"stream.consume">, call: StreamCall): Promise<Consumed> {
  const { streams } = call.services;
  const { stream, count = DEFAULT_ENTRIES } = input;
  const consumer = consumerOf(input.consumer, call);
  if (consumer === null) {
    throw new BusError("invalid", "consumer is missing: pass --consumer NAME, or set BUS_THREAD");
  }
  const grew = streams[stream].waitUpTo(input.wait, call);
  streams.groups.join(input, call.confinedTo === null);
  for (;;) {
    // It may be forgotten while we wait.
    const group = requireGroup(input, call);
    const now = streams.groups.catchUp();
    const taken = group.take(consumer, count, now);
    if (taken.missed > 0) call.notes.push(fellBehind(taken.missed));
    for (const entry of taken.entries) entry.envelope = asShown(entry.envelope, call);
    if (taken.entries.length + taken.missed > 0 || !(await grew())) return taken;
  }
}

function ack(input: InputOf<"stream.ack">, call: StreamCall): ResultOf<"stream.ack"> {
  const group = requireGroup(input, call);
  const own = input.ids.filter((id) => isOwnConsumer(group.consumerWith(id), call.confinedTo));
  const acked = group.ack(own);
  const rest = input.ids.length - acked;
  const taken = call.confinedTo === null ? "yet taken" : "taken by this key's thread";
  if (rest > 0) call.notes.push(`${rest} not pending: acked before, dead, or not ${taken}`);
  return { acked };
}

function groups(_input: InputOf<"stream.groups">, { services }: StreamCall): GroupRow[] {
  return services.streams.groups.list().map((group) => group.row());
}

function forget(input: InputOf<"stream.forget">, call: StreamCall): GroupRow {
  const group = requireGroup(input, call);
  const row = group.row();
  call.services.streams.groups.forget(group);
  return row;
}

export const groupHandlers = {
  "stream.consume": consume,
  "stream.ack": ack,
  "stream.groups": groups,
  "stream.forget": forget,
};
