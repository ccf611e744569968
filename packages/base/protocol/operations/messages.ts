import * as z from "zod";
import { KINDS, type Kind, type MessageNumber, NO_BODY_FLAG } from "../../core/messages/index.ts";
import {
  field,
  type Operation,
  operation,
  optional,
  optionalText,
  text,
  toggle,
} from "../operation.ts";

export type MessageState = "stored" | "delivered" | "read" | "answered" | "failed";

export interface MessageRow {
  seq: MessageNumber;
  kind: Kind;
  from_thread: string;
  to_addr: string;
  ref: string | null;
  /** The ref's one spelling, which names its conversation. An ack has that of what it answers. */
  ref_key: string | null;
  /** A JSON object, as text. */
  fields: string;
  body: string | null;
  ack_required: 0 | 1;
  ack_of: MessageNumber | null;
  created_ts: string;
  delivered_ts: string | null;
  read_ts: string | null;
  state: MessageState;
  /** The role that it was sent to, if any. */
  role?: string;
  shared?: true;
  // The rest is on crossed rows only.
  /** Whether this server sent it. */
  outgoing?: boolean;
  /** The 7 of `x7`. */
  relay_id?: number | null;
  from_server?: string;
  to_thread?: string;
  to_server?: string;
  /** How often this server's host failed to take it, and why it last did. */
  attempts?: number;
  last_error?: string | null;
}

export interface ReceivedRow extends MessageRow {
  text: string;
}

export interface SendReceipt {
  result: "sent" | "queued" | "relayed";
  seq: MessageNumber;
  kind: Kind;
  to: string;
  ack_required: 0 | 1;
  /** The role for which `to` was chosen. */
  role?: string;
}

const addresses = z.union([z.string().transform((one) => [one]), z.array(z.string()).min(1)]);
const recipients = "Who gets it: THREAD, THREAD@SERVER or role:NAME";
const to = field(addresses, recipients, { value: "ADDRESS" });
const optionalTo = optional(
  "ADDRESS",
  addresses,
  "The sender of that message, which is the default",
);
const messageNumber = z.union([z.string(), z.number().transform(String)]);
const body = {
  body: field(z.string().optional(), "Free text, up to 600 characters", { refusal: NO_BODY_FLAG }),
  body_file: optionalText("FILE", "A UTF-8 file with the body, up to 600 characters"),
};
const ref = text("RESOURCE", "What it is about, such as task:MX-838 or pr:27");
const freeRef = optionalText("TEXT", "What it is about");
const line = (description: string): z.ZodString => text("TEXT", description);

function kindVerb<Shape extends z.ZodRawShape>(
  kind: Kind,
  example: string,
  shape: Shape,
): Operation<z.ZodObject<Shape & typeof body, z.core.$strict>, SendReceipt[]> {
  const input = z.strictObject({ ...shape, ...body });
  const { summary } = KINDS[kind];
  return { summary, example, access: "write", reach: "own", marksRead: true, input };
}

export const messageOperations = {
  question: kindVerb("question", "--to thr_b --ref task:MX-838 --ask 'which account?'", {
    to,
    ref,
    ask: line("The question"),
  }),
  handoff: kindVerb("handoff", "--to thr_b --ref task:MX-838 --done 'schema' --next 'backfill'", {
    to,
    ref,
    done: line("What is finished"),
    next: line("What the recipient should do"),
  }),
  help: kindVerb("help", "--to thr_b --ref pr:27 --blocked-on 'CI has no database'", {
    to,
    ref,
    blocked_on: line("What stops you"),
  }),
  "merge-ready": kindVerb("merge-ready", "--to thr_b --ref pr:27 --gate 'CI green, approved'", {
    to,
    ref,
    gate: line("The checks that it passed"),
  }),
  ack: kindVerb("ack", "--ack-of 12 --answer 'the work one'", {
    ack_of: field(messageNumber, "The message that you answer: 12 or x12", { value: "N" }),
    answer: line("Your answer"),
    to: optionalTo,
    ref: freeRef,
  }),
  report: kindVerb("report", "--to thr_b --ref task:MX-838 --status working --next 'tests'", {
    to,
    ref,
    status: text("STATUS", "working, blocked or done"),
    next: line("What you do next"),
  }),
  done: kindVerb("done", "--to thr_b --ref task:MX-838 --evidence 'merged as 4f2a1c9'", {
    to,
    ref,
    evidence: line("What shows that it is done"),
  }),
  decision: kindVerb("decision", "--to thr_b --ref pr:27 --ruling 'squash it' --by thr_a", {
    to,
    ref,
    ruling: line("What was decided"),
    by: line("Who decided it"),
  }),
  finding: kindVerb(
    "finding",
    "--to thr_b --ref pr:27 --what 'retries never stop' --filed task:MX-901",
    { to, ref, what: line("What you found"), filed: line("Where you recorded it") },
  ),
  note: kindVerb("note", "--to thr_b --body-file note.txt", { to, ref: freeRef }),
  send: operation<SendReceipt[]>()({
    summary: "Send a message of any kind",
    example: "--kind question --to thr_b --ref task:MX-838 --field ask='which account?'",
    access: "write",
    reach: "own",
    marksRead: true,
    input: z.strictObject({
      kind: text("KIND", Object.keys(KINDS).join(", ")),
      to: optional("ADDRESS", addresses, recipients),
      ref: freeRef,
      fields: field(z.record(z.string(), z.string()).optional(), "A field of the kind", {
        flag: "field",
        value: "K=V",
      }),
      ack_of: optional("N", messageNumber, "For an ack: the message that it answers"),
      ...body,
    }),
  }),
  recv: operation<ReceivedRow[]>()({
    summary: "Take the messages that are waiting for you",
    example: "--wait 5m",
    access: "write",
    reach: "own",
    effect: "repeatable",
    input: z.strictObject({
      wait: optionalText("DURATION", "If none is waiting, wait this long for one"),
    }),
  }),
  log: operation<MessageRow[]>()({
    summary: "List messages, oldest first",
    example: "--ref task:MX-838 --since 2h",
    access: "read",
    reach: "own",
    marksRead: true,
    input: z.strictObject({
      kind: optionalText("KIND", "Only this kind"),
      ref: optionalText("RESOURCE", "Only about this, however it was spelled"),
      from: optionalText("ADDRESS", "Only from this sender"),
      to: optionalText("ADDRESS", "Only to this recipient"),
      since: optionalText("WHEN", "Only since a date (2027-01-31, in UTC) or a duration ago (2h)"),
      before: optional("N", messageNumber, "Only those before this one: 12 or x12"),
      unread: toggle("Your oldest unread messages, which this marks as read"),
      n: optional("COUNT", z.int().min(1), "How many (default 20, at most 10,000)"),
    }),
  }),
  unanswered: operation<MessageRow[]>()({
    summary: "List asks that still need an ack",
    example: "--minutes 0 --mine",
    access: "read",
    reach: "own",
    marksRead: true,
    input: z.strictObject({
      minutes: optional("N", z.number().min(0), "Only asks older than this (default 30)"),
      mine: toggle("Only asks that you sent or were sent"),
      fleet: toggle("Every open ask between servers, without its text"),
    }),
  }),
};
