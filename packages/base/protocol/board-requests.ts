import * as z from "zod";
import { waitRecord } from "../core/board/index.ts";
import { LIMITS, SERVER_PATTERN } from "../core/index.ts";
import { keyedTask, logContent, logEntry } from "./board-log.ts";
import { sealedDraft } from "./crossed-mail.ts";
import { id } from "./link.ts";
import * as record from "./records.ts";

// The requests of the link that concern shared boards. They are part of the table in `link-requests.ts`.

export const ANSWERS_PER_REQUEST = 1_000;

const needs = "boards" as const;
const nothing: z.ZodType<object> = z.object({});
const count = z.int().min(0);
/** Leaves room below 2^53, so that no upload can exhaust the counter. */
const version = count.max(2 ** 48);
const project = z
  .string()
  .regex(new RegExp(`^[A-Z][A-Z0-9]{0,15}@${SERVER_PATTERN.source.slice(1)}`));
const epoch = z.string().max(160);
const words = z.array(record.textUpTo(LIMITS.descriptionChars));
const idempotencyKey = z.string().max(1_024);

/** How far the sender's copy had come when it was read. */
const position = z.object({ epoch, seq: count });
export type LogPosition = z.infer<typeof position>;

/** A lease or a wait that moves with its project. Only the time that it has left is compared. */
const moved = {
  owner: record.sharedAddress,
  ttlMs: count.max(2 ** 32),
  leftMs: z.int().max(2 ** 32),
};
const movedLease = z.object({
  ...moved,
  number: count,
  token: count.max(8e15),
  pickup: z.boolean(),
});
const movedWait = z.object({ ...moved, capabilities: words, labels: words });

export const boardRequests = {
  /** Runs one verb. A refusal, like `missing`, has changed nothing. */
  board: {
    needs,
    fields: z.object({
      project,
      verb: id,
      input: z.record(z.string(), z.unknown()),
      /** Null for a person at a terminal. */
      thread: record.threadName.nullable(),
      program: record.textUpTo(LIMITS.descriptionChars),
      /** Whether the caller writes this project's keys, and its server's threads, without `@server`. */
      bare: z.boolean(),
      capabilities: words,
      /** Those of the threads that the input names which are live on the sender's server. */
      threads: z.array(record.threadName),
      /** With `task.pass`: the message for the new holder, whose text the input then lacks. */
      handoff: sealedDraft.optional(),
      /** The first answer under this key is kept until `forgetAnswers`, or for a day. */
      idempotency: z.object({ key: idempotencyKey, fingerprint: z.string().max(128) }).optional(),
      /** Tasks that were said to be missing, and that the sender's copy lacks too. */
      absent: z.array(count).optional(),
      /** The sender's copy has `found` of the unique keys in the input, and none of the others. */
      uniqueKeys: position.extend({ found: z.array(keyedTask) }).optional(),
    }),
    reply: z.discriminatedUnion("result", [
      z.object({
        result: z.literal("answered"),
        value: z.unknown(),
        notes: z.array(z.string()),
        /** What happened to the claims of the sender's threads, in order, and is not mailed. */
        claims: z.array(record.claimEvent),
        /** A copy that has come this far shows the verb's effect. */
        position,
        /** This is the first answer under its key, without the leases that it had. */
        repeated: z.boolean(),
      }),
      z.object({
        result: z.literal("missing"),
        /** Closed tasks to `recall`. */
        tasks: z.array(count),
        /** Whether the verb must come with newer `uniqueKeys`. */
        uniqueKeys: z.boolean(),
      }),
    ]),
  },

  /** Brings closed tasks back to the relay's memory, if the copy that they are from is new enough. */
  recall: {
    needs,
    fields: position.extend({ project, tasks: logContent.shape.tasks }),
    reply: z.object({ accepted: z.boolean() }),
  },

  /** The sender has stored the answers under these idempotency keys. */
  forgetAnswers: {
    needs,
    fields: z.object({ keys: z.array(idempotencyKey).max(ANSWERS_PER_REQUEST) }),
    reply: z.null(),
  },

  /** What a thread can do has changed, and with it what it waits for. */
  redeclare: {
    needs,
    fields: z.object({ thread: record.threadName, capabilities: words }),
    reply: z.null(),
  },

  /** A lease or a wait of another server's thread ended before the sender's project had moved. */
  lost: {
    needs,
    fields: z.object({
      owner: record.sharedAddress,
      key: z.string().regex(/^tasks?:[A-Z][A-Z0-9]{0,15}(?:-\d{1,9})?$/),
    }),
    reply: z.null(),
  },

  /** The sender's threads that have open tasks assigned to them. */
  assignees: { needs, fields: nothing, reply: z.object({ threads: z.array(z.string()) }) },

  /** A fresh read of every project's head. */
  boards: { needs, fields: nothing, reply: z.object({ heads: z.array(record.boardHead) }) },

  /** The next entries after `after`, or the first ones if `epoch` is not that of the head. */
  log: {
    needs,
    fields: z.object({
      project,
      epoch: epoch.nullable(),
      after: count,
      /** Whether the head must include every answered write, which costs the relay a write. */
      fresh: z.boolean(),
    }),
    reply: z.object({ head: record.boardHead.nullable(), entries: z.array(logEntry) }),
  },

  /** An upload lasts as long as its connection, and nobody sees it before it is finished. */
  beginUpload: {
    needs,
    fields: z.object({ project, origin: id, version, healing: z.boolean() }),
    reply: z.discriminatedUnion("result", [
      z.object({ result: z.literal("ready"), epoch }),
      /** Another server is uploading it. */
      z.object({ result: z.literal("busy") }),
      /** `present` and `unshared` are of the sender's origin, and `name_taken` of another. */
      z.object({ result: z.enum(["present", "unshared", "name_taken"]), head: record.boardHead }),
    ]),
  },

  /** First come the project's record and its sprints and schedules, then open tasks, then closed ones. */
  upload: {
    needs,
    fields: logContent.omit({ patches: true }).extend({ project }),
    reply: z.null(),
  },

  finishUpload: {
    needs,
    fields: z.object({
      project,
      leases: z.array(movedLease),
      waits: z.array(movedWait).max(LIMITS.waitersPerResource),
      /** Of the sharer's local claims. The project's later leases get higher tokens. */
      lastToken: movedLease.shape.token.optional(),
    }),
    reply: record.boardHead,
  },

  /** Ends the project's log, and other servers' leases and waits, so that the sender can take it. */
  freeze: {
    needs,
    fields: z.object({ project }),
    reply: z.object({
      head: record.boardHead,
      /** What the sender's waiting threads wait for. */
      waits: z.array(waitRecord),
      /** The first answers that are kept for the sender, as it will get the repeats of those verbs. */
      answers: z.array(z.object({ key: z.string(), fingerprint: z.string(), value: z.unknown() })),
    }),
  },

  /** The sender has made this version of the project local. The relay keeps only a tombstone. */
  drop: { needs, fields: z.object({ project, origin: id, version }), reply: z.null() },
};
