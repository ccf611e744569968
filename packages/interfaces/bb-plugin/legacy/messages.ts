import * as z from "zod";
import type { Message, Services } from "../../../../local-server/index.ts";
import { attempt, formatAddress, isRemote } from "../../../base/core/index.ts";
import { KIND_NAMES, KINDS } from "../../../base/core/messages/index.ts";
import { parseResource } from "../../../base/core/resources/index.ts";
import { serverName, sharedAddress, threadName } from "../../../base/protocol/index.ts";
import { type LegacyDatabase, oldTime } from "./database.ts";
import { type ImportPlan, renumber } from "./plan.ts";

const MESSAGES_PER_COMMIT = 500;

/** As we store them: text values, without the two that have columns of their own. */
const fieldsAsText = z
  .string()
  .transform((json) => attempt((): unknown => JSON.parse(json)))
  .pipe(z.record(z.string(), z.coerce.string()))
  .transform(({ ref: _ref, ack_of: _ackOf, ...fields }) => JSON.stringify(fields));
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
  attempts: z.int().catch(0),
  last_error: z.string().nullable().catch(null),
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

interface Destination {
  services: Services;
  defaultRepo: string | null;
  /** Commits what was imported so far, together with the plan. */
  save(): Promise<void>;
}

/** Imports both kinds of message from where `plan` has got to, and returns how many. */
export async function importMessages(
  local: LegacyDatabase,
  shared: LegacyDatabase,
  plan: ImportPlan,
  into: Destination,
): Promise<number> {
  const { server, reached, last } = plan;
  let [count, committed] = [0, 0];
  /** Rows with one number share a commit, since the next start goes on above it. */
  const reach = async (column: "seq" | "xn", n: number): Promise<void> => {
    if (count - committed >= MESSAGES_PER_COMMIT && n > reached[column]) {
      await into.save();
      committed = count;
    }
    reached[column] = n;
    count++;
  };
  const fold = (thread: string, at: string): string =>
    formatAddress(thread, at === server ? null : at);

  for await (const row of shared.rows("messages", "relay_id", crossedRow, [reached.xn, last.xn])) {
    await reach("xn", row.relay_id);
    const ack_of = row.ack_of?.replace(/^x?/, "x") ?? null;
    const sender = fold(row.from_thread, row.from_server);
    const recipient = fold(row.to_thread, row.to_server);
    insert(`x${row.relay_id}`, { ...row, ack_of, sender, recipient, server }, plan, into);
  }
  for await (const row of local.rows("messages", "seq", localRow, [reached.seq, last.seq])) {
    await reach("seq", row.seq);
    const { seq, from_thread: sender, to_addr: recipient } = row;
    insert(String(seq), { ...row, sender, recipient, server: null }, plan, into);
  }
  return count;
}

function insert(
  oldNumber: string,
  row: z.infer<typeof content> & Pick<Message, "sender" | "recipient" | "server">,
  plan: ImportPlan,
  { services: { store, mailbox, threads }, defaultRepo }: Destination,
): void {
  const { ref, created_ts: created_at } = row;
  const number = renumber(plan, oldNumber);
  const ackOf = row.ack_of === null ? null : renumber(plan, row.ack_of);
  const [asked] = ackOf === null ? [] : mailbox.withNumber(ackOf);
  const resource = ref === null ? undefined : attempt(() => parseResource(ref, defaultRepo));
  const refKey = resource && "key" in resource ? resource.key : (ref ?? asked?.ref_key ?? null);
  mailbox.insert({
    ...row,
    id: 0,
    uid: null,
    seq: typeof number === "number" ? number : null,
    xn: typeof number === "number" ? null : Number(number.slice(1)),
    delivery: KINDS[row.kind].delivery,
    ref_key: refKey,
    fields: row.fields ?? "{}",
    ack_of: ackOf === null ? null : String(ackOf),
    created_at,
    // Whatever the earlier plugin made of it, it is not to wake anyone now.
    delivered_at: row.delivered_ts ?? created_at,
    read_at: row.read_ts,
    answered_at: null,
    failed_at: null,
    receipt_due: null,
    reply_to: null,
    role: null,
  });
  if (asked?.answered_at === null) {
    store.run("UPDATE messages SET answered_at = ? WHERE id = ?", created_at, asked.id);
  }
  // An ack goes to the asker, which must be known by then.
  if (row.ack_required && !isRemote(row.sender)) threads.update(row.sender, { hosted: 1 });
}
