import * as z from "zod";
import { asBusError, BusError, messageOf } from "../../packages/base/core/index.ts";
import { failure, parseAs, parseJson, serverName } from "../../packages/base/protocol/index.ts";
import type { Backend } from "../journal/index.ts";
import { natsAccess } from "../nats/index.ts";

// What an operator or a standby asks of the active relay. An operator's request reaches any relay
// through the socket in its data directory. From a relay, it goes over NATS to the active one.

const successors = z.array(z.tuple([z.string(), z.string()]));

export const adminRequest = z.discriminatedUnion("op", [
  z.object({
    op: z.literal("revoke"),
    server: serverName,
    at: z.number(),
    release: z.boolean(),
    retired: z.boolean().optional(),
    /** It may have been applied before, and must not end waits a second time. */
    again: z.boolean(),
  }),
  z.object({ op: z.literal("forget"), server: serverName, at: z.number() }),
  z.object({ op: z.literal("standby"), space: z.string(), urls: z.array(z.string()), successors }),
  z.object({
    op: z.enum(["resume", "servers", "health", "rotateKey", "addresses", "address", "store"]),
  }),
]);
export type AdminRequest = z.infer<typeof adminRequest>;
export type AdminOp = AdminRequest["op"];

const serverRow = z.object({
  server: z.string(),
  /** Null while it is offline, as is `token_expires`. */
  connected_since: z.string().nullable(),
  token_expires: z.string().nullable(),
  /** Its tokens up to this time are refused. */
  revoked: z.string().nullable(),
  /** When the newest token that it has shown was issued. */
  admitted: z.string().optional(),
  threads: z.number(),
  claims: z.number(),
  /** Messages that it has yet to store. */
  backlog: z.number(),
  /** Whether a new store grants nothing until it has connected. */
  awaited: z.boolean(),
  /** Listed only so that a standby forgets it too. */
  forgotten: z.boolean().optional(),
  /** For an invite for jobs: how many are connected. */
  jobs: z.number().optional(),
});
export type ServerRow = z.infer<typeof serverRow>;

const resultSchemas = {
  revoke: z.null(),
  forget: z.null(),
  /** The servers that are no longer waited for. */
  resume: z.array(z.string()),
  servers: z.array(serverRow),
  health: z.null(),
  /** `key` is the id of the one in use. */
  standby: z.object({ key: z.string(), successors }),
  rotateKey: successors,
  /** The URLs of the active relay and its standbys. */
  addresses: z.array(z.string()),
  /** Those of the relay that was asked, and whether it makes its own certificate. */
  address: z.object({ urls: z.array(z.string()), isPinned: z.boolean() }),
  /** How the relay that was asked reaches NATS, if it does. Whoever can ask can read its key too. */
  store: natsAccess.nullable(),
};
export type AdminResult<Op extends AdminOp> = z.infer<(typeof resultSchemas)[Op]>;
const results: { [Op in AdminOp]: z.ZodType<AdminResult<Op>> } = resultSchemas;

const reply = z.union([z.object({ error: failure }), z.object({ result: z.unknown() })]);

/** The result in a reply. Throws the failure, if it holds one. */
export function readResult<Op extends AdminOp>(op: Op, text: string): AdminResult<Op> {
  const read = parseJson(reply, text, "the relay's answer");
  if ("error" in read) throw new BusError(read.error.code, read.error.message);
  return parseAs(results[op], read.result, "the relay's answer");
}

export function failureReply(error: unknown): string {
  const { code, message } = asBusError(error);
  return JSON.stringify({ error: { code, message } });
}

/** A relay's reply to an operator. `own` has what it answers for itself. It never rejects. */
export async function answerOperator(
  request: string,
  backend: Backend | undefined,
  own: { [Op in "store" | "address"]: AdminResult<Op> },
): Promise<string> {
  const asked = Object.entries(own).find(([op]) => request === JSON.stringify({ op }));
  return asked ? JSON.stringify({ result: asked[1] }) : passToActive(backend, request);
}

/** Passes a request on unread, since the active relay may be the newer. */
async function passToActive(backend: Backend | undefined, request: string): Promise<string> {
  try {
    if (backend) return await backend.askActive(request);
    throw new Error("NATS cannot be reached");
  } catch (error) {
    return failureReply(new BusError("unavailable", `no relay is active (${messageOf(error)})`));
  }
}

export async function askActive<Op extends AdminOp>(
  backend: Backend | undefined,
  request: AdminRequest & { op: Op },
): Promise<AdminResult<Op>> {
  return readResult(request.op, await passToActive(backend, JSON.stringify(request)));
}
