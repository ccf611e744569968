import * as z from "zod";
import { BUS_SENDER } from "../core/index.ts";
import { jsonValue } from "./input.ts";
import { field, optional, optionalText } from "./operation.ts";
import { textUpTo } from "./records.ts";

export const STREAMS = ["events", "commands"] as const;
export type StreamName = (typeof STREAMS)[number];

/** Who published an entry, and for whom. */
export interface Attribution {
  source: string;
  target?: string | undefined;
  correlation_id?: string | undefined;
  session_id?: string | undefined;
  /** The thread that made the call. The server sets it, so it cannot be forged. */
  publisher?: string | undefined;
}

export interface Envelope extends Attribution {
  type: string;
  ts: string;
  /** The key of the resource that it is about. */
  ref?: string;
  payload: unknown;
}

export interface Entry {
  /** Counts from 1 in each stream, with a gap only at a restore. */
  stream_id: number;
  envelope: Envelope;
}

// Names are plain ASCII, so that no look-alike can pass for the bus's own.
const NAME = /^[A-Za-z0-9][\w.:@/-]{0,127}$/;
const OWN_NAME = new RegExp(`^${BUS_SENDER}(?:[.:@/]|$)`, "i");

export const foreignName = z
  .string()
  .regex(NAME, "use up to 128 letters, digits and _ . : @ / -, starting with a letter or digit")
  .refine((text) => !OWN_NAME.test(text), `'${BUS_SENDER}' is kept for the bus's own events`);
const label = textUpTo(256).min(1);

/** The fields of an envelope as a publisher gives them. */
export const envelopeFields = {
  type: field(foreignName, "What happened or is asked for, such as build.finished", {
    value: "TYPE",
  }),
  source: optional("NAME", foreignName, "Who says so (default: your thread)"),
  payload: optional("JSON", jsonValue, "Any JSON, up to 64 KiB (default {})"),
  target: optional("TEXT", label, "Whom it is meant for. Every reader still sees it"),
  correlation_id: optional("ID", label, "Ties it to other entries"),
  session_id: optional("ID", label, "The snapshot keeps the latest event of each type and session"),
  ref: optionalText("RESOURCE", "What it is about, such as pr:27"),
};

/** The body of `POST /events` and `POST /commands`, which has no defaults. */
export const postedEnvelope = z.strictObject({
  ...envelopeFields,
  source: foreignName,
  payload: jsonValue,
});
