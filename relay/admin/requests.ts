import { z } from "zod";
import { asBusError, attempt, BusError, messageOf } from "../../packages/base/core/errors.ts";
import { parseAs, parseJson } from "../../packages/base/protocol/parse.ts";
import { failure, serverName } from "../../packages/base/protocol/records.ts";
import { ignore } from "../../packages/base/system/deferred.ts";
import type { Log } from "../../packages/base/system/log.ts";
import type { Backend, Registry } from "../journal/backend.ts";
import { easeEmbargo } from "../state/membership.ts";
import type { Term } from "../term/term.ts";
import { takeBriefing } from "./briefing.ts";
import { awaitedBy, roster } from "./roster.ts";

// What an operator asks of the active relay. A request reaches any relay through the socket in its
// data directory, and goes on over NATS to whichever is active.

const adminRequest = z.discriminatedUnion("op", [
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
  z.object({ op: z.literal("resume") }),
  z.object({ op: z.literal("servers") }),
  z.object({ op: z.literal("health") }),
  z.object({ op: z.literal("key") }),
]);
export type AdminRequest = z.infer<typeof adminRequest>;

const adminReply = z.union([z.object({ error: failure }), z.object({ result: z.unknown() })]);

/** The result in an answer. Throws the failure, if it holds one. */
export function readAdminReply<T>(schema: z.ZodType<T>, text: string): T {
  const reply = parseJson(adminReply, text, "the relay's answer");
  if ("error" in reply) throw new BusError(reply.error.code, reply.error.message);
  return parseAs(schema, reply.result, "the relay's answer");
}

/** Asks whichever relay is active. Failures come back as answers. */
export async function askActive(backend: Backend | undefined, request: string): Promise<string> {
  try {
    if (backend) return await backend.askActive(request);
    throw new Error("NATS cannot be reached");
  } catch (error) {
    return adminFailure(new BusError("unavailable", `no relay is active (${messageOf(error)})`));
  }
}

export async function tellActive<T>(
  backend: Backend | undefined,
  request: AdminRequest,
  result: z.ZodType<T>,
): Promise<T> {
  return readAdminReply(result, await askActive(backend, JSON.stringify(request)));
}

interface Office {
  term: Term;
  registry: Registry;
  log: Log;
}

export async function answerAdmin(office: Office, text: string): Promise<string> {
  try {
    const request = attempt(() => parseJson(adminRequest, text, "the request"));
    if (!request) {
      throw new BusError(
        "invalid",
        "the active relay does not know this request: upgrade the relay",
      );
    }
    return JSON.stringify({ result: await carryOut(office, request) });
  } catch (error) {
    return adminFailure(error);
  }
}

function adminFailure(error: unknown): string {
  const { code, message } = asBusError(error);
  return JSON.stringify({ error: { code, message } });
}

async function carryOut({ term, registry, log }: Office, request: AdminRequest): Promise<unknown> {
  switch (request.op) {
    case "revoke": {
      const { server, at, release, again } = request;
      if (again && at <= term.state.server(server).revokedAt) return null;
      await term.revoke(request);
      log.warn({ server, release }, "revoked");
      return null;
    }
    case "forget": {
      const { server, at } = request;
      if (term.sessions.has(server)) {
        const remedy = `Stop it first, or cut it off with: bus relay revoke ${server}`;
        throw new BusError("conflict", `${server} is connected. ${remedy}`);
      }
      await term.revoke({ server, at, release: true, forgotten: true });
      takeBriefing(registry, roster(term));
      log.warn({ server }, "forgotten");
      return null;
    }
    case "resume": {
      const awaited = awaitedBy(term);
      await term.run((txn) => easeEmbargo(txn, null));
      if (awaited.length > 0) log.warn({ awaited }, "resumed without waiting");
      return awaited;
    }
    case "servers":
      return roster(term);
    case "key":
      return registry.publicKey();
    case "health":
      await term.run(ignore);
      return null;
  }
}
