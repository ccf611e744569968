import { BusError, isRemote, serverOf, timestamp } from "../../packages/base/core/index.ts";
import type { DeadLetter, InputOf } from "../../packages/base/protocol/index.ts";
import { type Message, toRow } from "../messages/index.ts";
import type { DeadEntryRow, DeadRow } from "./dead-letters.ts";
import { type EntryRow, entryOf, entryRow, PAGE_CHARS } from "./entry.ts";
import { requireGroup } from "./group-handlers.ts";
import { asShown } from "./privacy.ts";
import type { StreamCall } from "./streams.ts";

const DEFAULT_LETTERS = 20;

function messageWith(id: number, { services: { store } }: StreamCall): Message {
  const message = store.get<Message>("SELECT * FROM messages WHERE id = ?", id);
  if (!message) throw new Error(`a dead letter names message ${id}, which is missing`);
  return message;
}

function entryIn(row: DeadEntryRow): EntryRow | null {
  return row.type === null ? null : entryRow.parse({ ...row, id: row.stream_id });
}

function view(row: DeadRow, call: StreamCall): DeadLetter {
  const head = { id: row.id, died: timestamp(row.died_at) };
  if (row.message_id !== null) {
    return { ...head, kind: "message", message: toRow(messageWith(row.message_id, call)) };
  }
  const { stream, group_name: group, stream_id, tries } = row;
  const entry = entryIn(row);
  const envelope = entry && asShown(entryOf(entry).envelope, call);
  return { ...head, kind: "entry", stream, group, stream_id, tries, envelope };
}

function list(input: InputOf<"deadletter.list">, call: StreamCall): DeadLetter[] {
  const { deadLetters } = call.services.streams;
  const { count = DEFAULT_LETTERS, before = Number.MAX_SAFE_INTEGER } = input;
  const letters: DeadLetter[] = [];
  const next = (id: number): DeadRow | undefined => deadLetters.before(id, call.confinedTo);
  let chars = 0;
  for (let row = next(before); row; row = next(row.id)) {
    if (letters.length === count || chars >= PAGE_CHARS) {
      call.notes.push(`there are older ones. Pass --before ${row.id + 1}`);
      break;
    }
    letters.push(view(row, call));
    if (row.message_id === null) chars += entryIn(row)?.payload.length ?? 0;
  }
  return letters;
}

function retryMessage(message: Message, { services: { threads, mailbox } }: StreamCall): void {
  const { recipient } = message;
  if (isRemote(recipient)) {
    const where = `Retry it on ${serverOf(recipient)} once that thread is back, or send it again`;
    throw new BusError("invalid", `this message is for ${recipient}. ${where}`);
  }
  threads.requireRecipient(recipient);
  mailbox.revive(message);
}

function retryEntry(row: DeadEntryRow, call: StreamCall): void {
  const entry = entryIn(row);
  if (!entry) {
    throw new BusError("not_found", `retention dropped entry ${row.stream_id}. Publish it again`);
  }
  requireGroup({ stream: row.stream, group: row.group_name }, call).retry(entry);
}

function letterWith(id: number, call: StreamCall): DeadRow {
  const row = call.services.streams.deadLetters.before(id + 1, null);
  if (row?.id === id) return row;
  const see = `See: ${call.caller.program} deadletter list`;
  throw new BusError("not_found", `there is no dead letter ${id}. ${see}`);
}

function retry({ id }: InputOf<"deadletter.retry">, call: StreamCall): DeadLetter {
  const { deadLetters } = call.services.streams;
  const row = letterWith(id, call);
  if (row.message_id === null) retryEntry(row, call);
  else retryMessage(messageWith(row.message_id, call), call);
  deadLetters.retried(id);
  return view(row, call);
}

function drop({ id, all }: InputOf<"deadletter.drop">, call: StreamCall): { dropped: number } {
  if ((id === undefined) !== Boolean(all)) {
    throw new BusError("invalid", "name one dead letter by its id, or pass --all");
  }
  const which = id === undefined ? null : letterWith(id, call).id;
  return { dropped: call.services.streams.deadLetters.drop(which) };
}

export const deadLetterHandlers = {
  "deadletter.list": list,
  "deadletter.retry": retry,
  "deadletter.drop": drop,
};
