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

async function consume(input: InputOf<"stream.consume">, call: StreamCall): Promise<Consumed> {
  const { streams } = call.services;
  const { stream, count = DEFAULT_ENTRIES } = input;
  const consumer = input.consumer ?? call.caller.thread;
  if (consumer === null) {
    throw new BusError("invalid", "consumer is missing: pass --consumer NAME, or set BUS_THREAD");
  }
  const grew = streams[stream].waitUpTo(input.wait, call);
  streams.groups.join(input);
  for (;;) {
    // It may be forgotten while we wait.
    const group = requireGroup(input, call);
    const now = streams.groups.catchUp();
    const taken = group.take(consumer, count, now);
    if (taken.missed > 0) call.notes.push(fellBehind(taken.missed));
    if (taken.entries.length + taken.missed > 0 || !(await grew())) return taken;
  }
}

function ack(input: InputOf<"stream.ack">, call: StreamCall): ResultOf<"stream.ack"> {
  const acked = requireGroup(input, call).ack(input.ids);
  const rest = input.ids.length - acked;
  if (rest > 0) call.notes.push(`${rest} not pending: acked before, dead, or not yet taken`);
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
