import { BusError } from "../../packages/base/core/errors.ts";
import { isRemote, serverOf } from "../../packages/base/core/names.ts";
import type { InputOf } from "../../packages/base/protocol/catalogue.ts";
import type { DeadLetter } from "../../packages/base/protocol/operations/events.ts";
import type { Call } from "../base/call.ts";
import type { Message } from "../messages/rows.ts";
import { requireGroup } from "./group-handlers.ts";
import { PAGE_CHARS } from "./line.ts";

const DEFAULT_LETTERS = 20;

function list(input: InputOf<"deadletter.list">, call: Call): DeadLetter[] {
  const { deadLetters } = call.services.streams;
  const { count = DEFAULT_LETTERS, before = Number.MAX_SAFE_INTEGER } = input;
  const letters: DeadLetter[] = [];
  let chars = 0;
  for (let row = deadLetters.before(before); row; row = deadLetters.before(row.id)) {
    if (letters.length === count || chars >= PAGE_CHARS) {
      call.notes.push(`there are older ones. Pass --before ${row.id + 1}`);
      break;
    }
    letters.push(deadLetters.view(row));
    if (row.message_id === null) chars += row.line?.length ?? 0;
  }
  return letters;
}

function redeliver(message: Message, { services: { threads, mailbox } }: Call): void {
  const { recipient } = message;
  if (isRemote(recipient)) {
    const where = `Retry it on ${serverOf(recipient)} once that thread is back, or send it again`;
    throw new BusError("invalid", `this message is for ${recipient}. ${where}`);
  }
  threads.requireRecipient(recipient);
  mailbox.revive(message);
}

function retry({ id }: InputOf<"deadletter.retry">, call: Call): DeadLetter {
  const { deadLetters, groups } = call.services.streams;
  const row = deadLetters.before(id + 1);
  if (row?.id !== id) {
    const see = `See: ${call.caller.program} deadletter list`;
    throw new BusError("not_found", `there is no dead letter ${id}. ${see}`);
  }
  if (row.message_id !== null) redeliver(deadLetters.messageOf(row), call);
  else if (row.line === null) {
    throw new BusError("not_found", `retention dropped entry ${row.stream_id}. Publish it again`);
  } else {
    const group = requireGroup({ stream: row.stream, group: row.group_name }, call);
    groups.revive(group, { id: row.stream_id, text: row.line });
  }
  deadLetters.retried(id);
  return deadLetters.view(row);
}

export const deadLetterHandlers = { "deadletter.list": list, "deadletter.retry": retry };
