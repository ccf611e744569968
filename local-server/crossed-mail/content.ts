import * as z from "zod";
import { attempt, BUS_SENDER, threadOf } from "../../packages/base/core/index.ts";
import { KIND_NAMES, KINDS, type Kind } from "../../packages/base/core/messages/index.ts";
import { isSharedPath, parseResource } from "../../packages/base/core/resources/index.ts";
import { type Draft, draft } from "../../packages/base/protocol/index.ts";
import type { NewMessage } from "../messages/index.ts";

export type Sendable = Pick<NewMessage, "kind" | "ref" | "refKey" | "fields" | "body"> & {
  ackOf: number | string | null;
  role?: string | null | undefined;
};
type Received = Omit<Draft, "uid">;

/** Kinds and fields may be those of a newer server. The limits are this one's. */
const content = draft.omit({ uid: true }).extend({ kind: z.string().regex(/^[\w-]{1,32}$/) });

/** The text that is sealed. */
export function packMessage(message: Sendable): string {
  const { kind, ref, refKey, fields, body, ackOf, role } = message;
  return JSON.stringify({
    kind,
    ref,
    // A local path's key names folders of this machine, and means nothing on another.
    refKey: refKey?.startsWith("path:") && !isSharedPath(refKey) ? null : refKey,
    fields,
    body,
    ackOf: typeof ackOf === "string" ? Number(ackOf.slice(1)) : null,
    role: role ?? undefined,
  });
}

/** What the relay may see of a ref: a resource, but neither free text nor a path. */
export function shownRef({ refKey }: Pick<Sendable, "refKey">): string | null {
  const resource = refKey === null ? undefined : attempt(() => parseResource(refKey, null));
  return resource && "key" in resource && !resource.extent ? resource.key : null;
}

/**
 * What a message says, or undefined if that cannot be read. One of an unknown kind becomes a note.
 * Unknown fields move to the body, where they cannot pass for part of the header.
 */
export function unpackMessage(text: string, from: string): Received | undefined {
  const said = attempt(() => content.parse(JSON.parse(text)));
  if (!said) return undefined;
  const kind = KIND_NAMES.find((name) => name === said.kind);
  const known = kind ? fieldNames(kind, from) : [];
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
