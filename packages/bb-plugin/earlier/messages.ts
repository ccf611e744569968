import { z } from "zod";
import type { Mailbox } from "../../../local-server/messages/mailbox.ts";
import { isRemote, type Message } from "../../../local-server/messages/rows.ts";
import type { Store } from "../../../local-server/store/store.ts";
import type { MessageNumber } from "../../core/messages/content.ts";
import { KIND_NAMES, KINDS } from "../../core/messages/kinds.ts";
import { formatAddress } from "../../core/names.ts";
import { serverName, sharedAddress, threadName } from "../../protocol/records.ts";
import { type EarlierFile, oldTime } from "./files.ts";

const storedFields = z.record(z.string(), z.coerce.string());
/** As we store them: text values, without the two that have columns of their own. */
const fieldsAsText = z.string().transform((json, context) => {
  try {
    const { ref: _ref, ack_of: _ackOf, ...fields } = storedFields.parse(JSON.parse(json));
    return JSON.stringify(fields);
  } catch {
    context.addIssue("not a JSON object");
    return z.NEVER;
  }
});

const address = z.union([threadName, sharedAddress]);
const content = z.object({
  kind: z.enum(KIND_NAMES),
  from_thread: threadName,
  ref: z.string().nullable(),
  fields: fieldsAsText.nullable(),
  body: z.string().nullable(),
  ack_required: z.literal([0, 1]),
  ack_of: z.coerce
    .string()
    .regex(/^x?\d+$/)
    .nullable(),
  created_ts: oldTime,
  delivered_ts: oldTime.nullable(),
  read_ts: oldTime.nullable(),
});
const localRow = content.extend({
  seq: z.int().positive(),
  from_thread: address,
  to_addr: address,
});
const crossedRow = content.extend({
  relay_id: z.int().positive(),
  from_server: serverName,
  to_thread: threadName,
  to_server: serverName,
});

export interface Destination {
  store: Store;
  mailbox: Mailbox;
  keyOfRef(ref: string): string;
  /** Makes one of bb's threads known. */
  adopt(thread: string): void;
}

/** Imports both kinds of message, and returns how many. `ownName` may be empty. */
export async function importMessages(
  local: EarlierFile,
  shared: EarlierFile,
  ownName: string,
  into: Destination,
): Promise<number> {
  const renumber = renumbering(local, into.mailbox);
  let count = 0;
  if (shared.has("messages", "relay_id")) {
    const server = ownName || likeliestName(shared);
    const fold = (thread: string, at: string): string =>
      formatAddress(thread, at === server ? null : at);
    for await (const row of shared.rows("messages", "relay_id", crossedRow)) {
      const ackOf = row.ack_of === null ? null : renumber(row.ack_of.replace(/^x?/, "x"));
      const sender = fold(row.from_thread, row.from_server);
      const recipient = fold(row.to_thread, row.to_server);
      store(row, { number: renumber(`x${row.relay_id}`), ackOf, sender, recipient, server }, into);
      count++;
    }
  }
  // The oldest plugin had rooms, and no kinds. Its messages have no counterpart here.
  if (!local.has("messages", "kind")) return count;
  for await (const row of local.rows("messages", "seq", localRow)) {
    const ackOf = row.ack_of === null ? null : renumber(row.ack_of);
    const { from_thread: sender, to_addr: recipient } = row;
    store(row, { number: renumber(String(row.seq)), ackOf, sender, recipient, server: null }, into);
    count++;
  }
  return count;
}

/** A message keeps its number unless this home has got that far. Then it gets a local one, past all. */
function renumbering(local: EarlierFile, mailbox: Mailbox): (old: string) => MessageNumber {
  const [lastSeq, lastXn] = [mailbox.highest("seq"), mailbox.highest("xn")];
  const oldLast = local.has("messages", "seq") ? local.value("SELECT max(seq) FROM messages") : 0;
  const free = Math.max(lastSeq, Number(oldLast));
  return (old: string): MessageNumber => {
    const n = Number(old.replace("x", ""));
    if (old.startsWith("x")) return n > lastXn ? `x${n}` : free + lastSeq + n;
    return n > lastSeq ? n : free + n;
  };
}

/** This server is at one end of every crossed message, and its joined threads break a tie. */
function likeliestName(shared: EarlierFile): string {
  const isJoined = shared.has("joined", "thread") ? "thread IN (SELECT thread FROM joined)" : "0";
  return String(
    shared.value(`SELECT server FROM (
        SELECT from_thread AS thread, from_server AS server FROM messages
        UNION ALL SELECT to_thread, to_server FROM messages
      ) GROUP BY server ORDER BY count(*) DESC, sum(${isJoined}) DESC`),
  );
}

interface Envelope extends Pick<Message, "sender" | "recipient" | "server"> {
  number: MessageNumber;
  ackOf: MessageNumber | null;
}

function store(
  row: z.infer<typeof content>,
  { number, ackOf, ...ends }: Envelope,
  { store, mailbox, keyOfRef, adopt }: Destination,
): void {
  const { kind, ref, body, ack_required, created_ts: created_at, read_ts: read_at } = row;
  const [asked] = ackOf === null ? [] : mailbox.withNumber(ackOf);
  const refKey = ref === null ? (asked?.ref_key ?? null) : keyOfRef(ref);
  mailbox.insert({
    ...{ id: 0, uid: null, kind, ref, body, ack_required, created_at, read_at },
    ...ends,
    seq: typeof number === "number" ? number : null,
    xn: typeof number === "number" ? null : Number(number.slice(1)),
    delivery: KINDS[kind].delivery,
    ref_key: refKey,
    fields: row.fields ?? "{}",
    ack_of: ackOf === null ? null : String(ackOf),
    // Whatever the earlier plugin made of it, it is not to wake anyone now.
    delivered_at: row.delivered_ts ?? created_at,
    answered_at: null,
    failed_at: null,
    receipt_due: null,
  });
  if (asked?.answered_at === null)
    store.run("UPDATE messages SET answered_at = ? WHERE id = ?", created_at, asked.id);
  // An ack goes to the asker, which must be known by then.
  if (ack_required && !isRemote(ends.sender)) adopt(ends.sender);
}
