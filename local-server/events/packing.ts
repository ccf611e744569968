import { z } from "zod";
import type { Task } from "../../packages/base/core/board/task.ts";
import { type Force, type Holding, momentOf } from "../../packages/base/core/claims/records.ts";
import { parseAs } from "../../packages/base/protocol/parse.ts";

// Most events are of a holding or of a task, and few of them are ever read. Their payloads are
// stored as lists, which halves the bytes and the time. A reader gets the names back.

const packedHolding = z.tuple([
  z.string(),
  z.number(),
  z.string(),
  z.number(),
  z.number(),
  z.boolean(),
  z.string().optional(),
  z.unknown().optional(),
]);

const packedTask = z.tuple([
  z.string().nullable(),
  z.string(),
  z.number(),
  z.record(z.string(), z.unknown()).optional(),
]);

export function packHolding(
  { owner, token, reason, claimedAt, expiresAt }: Holding,
  shared: boolean,
  cause?: string,
  forced?: Force,
): unknown[] {
  const moment = momentOf(token);
  const packed: unknown[] = [owner, token, reason, claimedAt - moment, expiresAt - moment, shared];
  if (cause !== undefined) packed.push(cause);
  if (forced !== undefined) packed.push(forced);
  return packed;
}

export function packTask(by: string | null, { state, revision }: Task, detail?: object): unknown[] {
  return detail ? [by, state, revision, detail] : [by, state, revision];
}

/** The payload of one of the bus's own events, as its readers see it. */
export function unpack(type: string, payload: unknown): unknown {
  if (!Array.isArray(payload)) return payload;
  if (type.startsWith("bus.task.")) {
    const [by, state, revision, detail] = parseAs(packedTask, payload, "a stored event");
    return { by, state, revision, ...detail };
  }
  const [holder, token, reason, claimed, expires, shared, cause, forced] = parseAs(
    packedHolding,
    payload,
    "a stored event",
  );
  return {
    holder,
    token,
    reason,
    claimed_ms: momentOf(token) + claimed,
    expires_ms: momentOf(token) + expires,
    shared,
    ...(cause !== undefined && { cause }),
    ...(forced !== undefined && { forced }),
  };
}
