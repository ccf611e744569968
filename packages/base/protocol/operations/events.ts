import * as z from "zod";
import {
  type Entry,
  type Envelope,
  envelopeFields,
  STREAMS,
  type StreamName,
} from "../envelope.ts";
import { field, operation, optional, optionalText, toggle } from "../operation.ts";
import { type ClaimRow, matchField } from "./claims.ts";
import type { MessageRow } from "./messages.ts";
import type { Status } from "./server.ts";
import type { PeerRow } from "./space.ts";

export interface EventPage {
  /** Oldest first. */
  entries: Entry[];
  /** The `after` that goes on from here. */
  next: number;
  /** Whether more may match than one answer holds. */
  more: boolean;
  /** How many entries after `after` retention dropped before they were read. */
  missed: number;
}

export interface Consumed {
  /** `tries` counts this one. */
  entries: (Entry & { tries: number })[];
  /** How many entries retention dropped, since the last answer, before the group had acked them. */
  missed: number;
}

export interface GroupRow {
  stream: StreamName;
  group: string;
  /** Entries that no consumer has had yet. */
  lag: number;
  /** How many each consumer has taken and not acked. */
  pending: Record<string, number>;
  ack_within_ms: number;
  max_tries: number;
}

export type DeadLetter = { id: number; died: string } & (
  | {
      kind: "entry";
      stream: StreamName;
      group: string;
      stream_id: number;
      tries: number;
      /** Null if retention dropped it first. */
      envelope: Envelope | null;
    }
  | { kind: "message"; message: MessageRow }
);

export interface Snapshot {
  /** It shows every event up to this one, and none after. */
  stream_id: number;
  ts: string;
  server: string | null;
  relay: Status["relay"];
  /** Those that others wait for, then the newest. */
  claims: ClaimRow[];
  peers: PeerRow[];
  /** Oldest first. */
  asks: MessageRow[];
  /** The latest published event of each type and `session_id`, newest first. */
  latest: Entry[];
  /** How many there are, listed or not. */
  counts: Record<"claims" | "waiters" | "asks" | "latest" | "dead_letters", number>;
}

export function fellBehind(missed: number): string {
  const kept = "To keep more: bus config set keepEvents COUNT";
  return `you fell behind retention, which dropped ${missed} entries that you had not read. ${kept}`;
}

const stream = field(z.enum(STREAMS), "events or commands", { value: "STREAM" });
const optionalStream = optional("STREAM", z.enum(STREAMS), "events (the default) or commands");
const memberName = z.string().regex(/^[A-Za-z0-9][\w.:@-]{0,127}$/, {
  error: "use up to 128 letters, digits and _ . : @ -, starting with a letter or digit",
});
const group = field(memberName, "The consumer group", { value: "NAME" });
/** The command line gives a list as text. */
const digits = z.string().regex(/^\d{1,15}$/);
const id = z.union([z.int().min(1), digits.transform(Number)], "an id is a whole number");

function count(most: number, description: string): z.ZodOptional<z.ZodInt> {
  return optional("COUNT", z.int().min(1).max(most), description);
}

export const eventOperations = {
  events: operation<EventPage>()({
    summary: "List what happened on this server, oldest first",
    example: "--type bus.claim --ref 'pr:acme/api#27' --follow",
    access: "read",
    reach: "own",
    input: z.strictObject({
      after: optional("ID", z.int().min(0), "Start after this id, and not with the newest"),
      since: optionalText("TIME", "Start at this date, or this long ago, and not with the newest"),
      type: optionalText("TYPE", "Only this type and those below it, such as bus.claim"),
      ref: optionalText("RESOURCE", "Only about this, however it was spelled"),
      stream: optionalStream,
      n: count(1_000, "How many (default 100, at most 1,000)"),
      wait: optionalText("DURATION", "If nothing matches, wait this long for something that does"),
      follow: toggle("Keep printing events as they happen. Not inside bb"),
    }),
  }),
  publish: operation<{ stream: StreamName; stream_id: number }>()({
    summary: "Add an event or a command of your own",
    example: `build.finished --payload '{"ok":true}' --ref pr:27`,
    access: "write",
    reach: "open",
    positionals: ["type"],
    input: z.strictObject({ ...envelopeFields, stream: optionalStream }),
  }),
  snapshot: operation<Snapshot>()({
    summary: "Show claims, peers, open asks and the latest published events, as of one event",
    example: "--json",
    access: "read",
    reach: "own",
    input: z.strictObject({
      match: matchField,
      n: count(10_000, "List at most this many claims, asks and events"),
    }),
  }),
  "stream.consume": operation<Consumed>()({
    summary: "Take entries for a consumer group. They come again unless you ack them",
    example: "commands --group builders --wait 1m",
    access: "write",
    reach: "own",
    effect: "repeatable",
    positionals: ["stream"],
    input: z.strictObject({
      stream,
      group,
      consumer: optional("NAME", memberName, "Who you are in it (default: your thread)"),
      count: count(1_000, "How many at most (default 10)"),
      wait: optionalText("DURATION", "If there is none, wait this long for one"),
      ack_within: optionalText("DURATION", "Sets how long the group has to ack (at first 30s)"),
      max_tries: count(100, "Sets after how many tries an entry is a dead letter (at first 5)"),
      from_now: toggle("Start a new group at the end of the stream, and not at its start"),
    }),
  }),
  "stream.ack": operation<{ acked: number }>()({
    summary: "Say that a group is done with entries",
    example: "commands 7 8 --group builders",
    access: "write",
    reach: "own",
    positionals: ["stream", "ids"],
    input: z.strictObject({
      stream,
      ids: field(z.array(id).min(1).max(10_000), "Their stream ids", { value: "ID" }),
      group,
    }),
  }),
  "stream.groups": operation<GroupRow[]>()({
    summary: "List consumer groups, and how far behind each is",
    access: "read",
    reach: "open",
    minor: true,
    input: z.strictObject({}),
  }),
  "stream.forget": operation<GroupRow>()({
    summary: "Delete a consumer group",
    example: "commands --group builders",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["stream"],
    input: z.strictObject({ stream, group }),
  }),
  "deadletter.list": operation<DeadLetter[]>()({
    summary: "List entries that ran out of tries and messages that could not be delivered",
    example: "--count 5",
    access: "read",
    reach: "own",
    input: z.strictObject({
      count: count(1_000, "How many, newest first (default 20)"),
      before: optional("ID", z.int().min(1), "Only those older than this one"),
    }),
  }),
  "deadletter.retry": operation<DeadLetter>()({
    summary: "Give a dead letter back to its group or its recipient",
    example: "3",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["id"],
    input: z.strictObject({ id: field(z.int().min(1), "The dead letter", { value: "ID" }) }),
  }),
  "deadletter.drop": operation<{ dropped: number }>()({
    summary: "Give up on a dead letter, or on all of them",
    example: "3",
    access: "write",
    reach: "wide",
    minor: true,
    positionals: ["id"],
    input: z.strictObject({
      id: optional("ID", z.int().min(1), "The dead letter"),
      all: toggle("Every dead letter"),
    }),
  }),
};
