import { posix } from "node:path";
import { taskNamedBy } from "../../packages/base/core/board/index.ts";
import {
  BUS_SENDER,
  BusError,
  excerpt,
  LIMITS,
  MINUTE,
  parseDuration,
  parseMoment,
  pastLimit,
} from "../../packages/base/core/index.ts";
import {
  DEFAULT_UNANSWERED_MINUTES,
  KIND_NAMES,
  type Kind,
  parseMessageNumber,
} from "../../packages/base/core/messages/index.ts";
import { typeAndName } from "../../packages/base/core/resources/index.ts";
import type {
  InputOf,
  MessageRow,
  messageOperations,
  ReceivedRow,
  SendReceipt,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { HandlersFor } from "../base/index.ts";
import { MESSAGES_PER_HANDOVER } from "./inbox.ts";
import {
  type Filter,
  newest,
  newestOf,
  oldestUnread,
  openAsks,
  pathKeysEndingIn,
  pullRequestKeys,
  taskKeysLike,
} from "./queries.ts";
import { type Message, numberOf, textOf, toRow } from "./rows.ts";
import {
  foldAddress,
  type MessageCall,
  type MessageNeeds,
  numbered,
  type SendInput,
  send,
} from "./send.ts";

const DEFAULT_ROWS = 20;

function parseKind(text: string): Kind {
  const kind = KIND_NAMES.find((name) => name === text.trim().toLowerCase().replace("_", "-"));
  if (kind) return kind;
  throw new BusError(
    "invalid",
    `${excerpt(text)} is not a kind of message. There are: ${KIND_NAMES.join(", ")}`,
  );
}

function sendAs(kind: Kind): (input: SendInput, call: MessageCall) => Promise<SendReceipt[]> {
  return ({ to, body, body_file, ...rest }, call) => {
    const given = Object.entries(rest).filter(
      (entry): entry is [string, string] => typeof entry[1] === "string",
    );
    return send(kind, Object.fromEntries(given), { to, body, body_file }, call);
  };
}

function sendAny(input: InputOf<"send">, call: MessageCall): Promise<SendReceipt[]> {
  const { ref, ack_of } = input;
  const given = [...Object.entries(input.fields ?? {}), ...Object.entries({ ref, ack_of })];
  const fields = new Map<string, string>();
  for (const [typed, value] of given) {
    if (value === undefined) continue;
    const name = typed.replaceAll("-", "_");
    if (fields.has(name)) {
      throw new BusError("invalid", `the field ${excerpt(name)} is given twice`);
    }
    fields.set(name, value);
  }
  return send(parseKind(input.kind), Object.fromEntries(fields), input, call);
}

async function recv({ wait }: InputOf<"recv">, call: MessageCall): Promise<ReceivedRow[]> {
  const { inbox, clock, conversations } = call.services;
  const until = clock.uptime() + (wait === undefined ? 0 : parseDuration("--wait", wait));
  conversations.attend(call.thread());
  for (;;) {
    const thread = call.thread();
    const taken = inbox.take(thread);
    if (taken) {
      call.handover = taken;
      if (taken.messages.length === MESSAGES_PER_HANDOVER) {
        call.notes.push("more may be waiting: run recv again");
      }
      const { program } = call.caller;
      return taken.messages.map((one) => ({ ...toRow(one), text: textOf(one, program) }));
    }
    const leftMs = until - clock.uptime();
    if (leftMs <= 0) return [];
    await inbox.sleepers.sleep(thread, Math.min(leftMs, MINUTE), call.signal());
    if (call.wasCutShort()) return [];
  }
}

/** A bare `pr:7` means that of every repository. So does a relative path, to a caller outside any. */
async function keysOf(ref: string, call: MessageCall): Promise<string[]> {
  const [key, ...others] = await call.keysOfRef(ref);
  const [type, name] = typeAndName(key);
  if (taskNamedBy(key)) return [key, ref.trim(), ...taskKeysLike(call.services.store, key)];
  if (/^pr:\d+$/.test(key)) return [key, ref.trim(), ...pullRequestKeys(call.services.store, name)];
  const isRelative = key === ref && type === "path" && !posix.isAbsolute(name);
  const path = posix.normalize(name).replace(/\/$/, "");
  return [key, ref.trim(), ...(isRelative ? pathKeysEndingIn(call.services.store, path) : others)];
}

async function log(input: InputOf<"log">, call: MessageCall): Promise<MessageRow[]> {
  const { store, clock, mailbox } = call.services;
  const { ref, from, to, kind, since, before, n = DEFAULT_ROWS } = input;
  if (n > LIMITS.listRows) throw pastLimit("-n", LIMITS.listRows, "rows");
  const filter: Filter = {
    refs: ref === undefined ? undefined : await keysOf(ref, call),
    sender: from === undefined || from === BUS_SENDER ? from : foldAddress(from, call),
    recipient: to === undefined ? undefined : foldAddress(to, call),
    kind: kind === undefined ? undefined : parseKind(kind),
    since: since === undefined ? undefined : parseMoment("--since", since, clock.wall()),
    before: before === undefined ? undefined : numbered(parseMessageNumber(before), call),
  };
  const party = call.confinedTo;
  let found: Message[];
  if (input.unread) found = oldestUnread(store, call.thread(), filter, n + 1);
  else if (party !== null) found = newestOf(store, party, filter, n + 1);
  else found = newest(store, filter, n + 1);
  const shown = found.slice(0, n);
  const last = shown.at(-1);
  if (last && found.length > n) {
    const which = input.unread
      ? `the oldest ${n} unread. Run it again`
      : `the newest ${n}. Raise -n, or give --before ${numberOf(last)},`;
    call.notes.push(`more matched; these are ${which} for more`);
  }
  if (!input.unread) return shown.reverse().map(toRow);

  const written = async (count?: number): Promise<void> => {
    for (const message of shown.slice(0, count)) mailbox.advance(message, "read");
    await store.durable();
  };
  call.handover = { written, abandoned: ignore };
  return shown.map(toRow);
}

async function unanswered(
  { minutes = DEFAULT_UNANSWERED_MINUTES, mine, fleet }: InputOf<"unanswered">,
  call: MessageCall,
): Promise<MessageRow[]> {
  const { store, clock, crossedAsks } = call.services;
  const party = mine ? call.thread() : call.confinedTo;
  const madeBy = minutes === 0 ? Number.MAX_SAFE_INTEGER : clock.wall() - minutes * MINUTE;
  // A narrow key without a thread has no mail.
  if (party === "") return [];
  const asks = fleet
    ? await crossedAsks.list(minutes * MINUTE, party)
    : openAsks(store, madeBy, party, LIMITS.listRows + 1).map(toRow);
  if (asks.length > LIMITS.listRows) {
    call.notes.push(`more are open; these are the oldest ${LIMITS.listRows}`);
  }
  return asks.slice(0, LIMITS.listRows);
}

export const messageHandlers: HandlersFor<typeof messageOperations, MessageNeeds> = {
  question: sendAs("question"),
  handoff: sendAs("handoff"),
  help: sendAs("help"),
  "merge-ready": sendAs("merge-ready"),
  ack: sendAs("ack"),
  report: sendAs("report"),
  done: sendAs("done"),
  decision: sendAs("decision"),
  finding: sendAs("finding"),
  note: sendAs("note"),
  send: sendAny,
  recv,
  log,
  unanswered,
};
