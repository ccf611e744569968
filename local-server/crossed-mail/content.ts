import { z } from "zod";
import { attempt, BUS_SENDER, threadOf } from "../../packages/base/core/index.ts";
import { KIND_NAMES, KINDS, type Kind } from "../../packages/base/core/messages/index.ts";
import {
  type CrossedMessage,
  type Draft,
  draft,
  type PackedDraft,
  packDraft,
} from "../../packages/base/protocol/index.ts";
import type { NewMessage } from "../messages/index.ts";

type Sendable = Pick<NewMessage, "kind" | "ref" | "refKey" | "fields" | "body"> & {
  ackOf: number | string | null;
};
type Received = Omit<Draft, "uid">;

/** Kinds and fields may be those of a newer server. The limits are this one's. */
const content = draft.omit({ uid: true }).extend({ kind: z.string().regex(/^[\w-]{1,32}$/) });

export function packMessage(uid: string, message: Sendable): PackedDraft {
  const { kind, ref, refKey, fields, body, ackOf } = message;
  return packDraft({
    uid,
    kind,
    ref,
    // A path's key names folders of this machine, and means nothing on another.
    refKey: refKey?.startsWith("path:") ? null : refKey,
    fields,
    body,
    ackOf: typeof ackOf === "string" ? Number(ackOf.slice(1)) : null,
  });
}

/**
 * What a message says, or undefined if that cannot be read. One of an unknown kind becomes a note.
 * Unknown fields move to the body, where they cannot pass for part of the header.
 */
export function unpackMessage(message: CrossedMessage): Received | undefined {
  const said = attempt(() => content.parse(JSON.parse(message.content)));
  if (!said) return undefined;
  const kind = KIND_NAMES.find((name) => name === said.kind);
  const known = kind ? fieldNames(kind, message.from) : [];
  const fields: Received["fields"] = {};
  const lines = kind ? [] : [`This is a ${said.kind}, a kind of message from a newer bus.`];
  for (const [name, value] of Object.entries(said.fields)) {
    if (known.includes(name)) fields[name] = value;
    else lines.push(`${name}: ${value}`);
  }
  if (said.body !== null) lines.push(said.body);
  return { ...said, kind: kind ?? "note", fields, body: lines.join("\n") || null };
}

function fieldNames(kind: Kind, from: string): string[] {
  const names = KINDS[kind].fields.filter((name) => name !== "ref" && name !== "ack_of");
  return threadOf(from) === BUS_SENDER ? [...names, "reason", "token"] : names;
}
