import { z } from "zod";
import { asBusError } from "../packages/core/errors.ts";
import { parseJson } from "../packages/protocol/parse.ts";
import { failure, serverName } from "../packages/protocol/records.ts";
import { easeEmbargo } from "./membership.ts";
import type { Term } from "./term.ts";

// What an operator asks of the active relay. A request reaches any relay through the socket in its
// data directory, and goes on over NATS to whichever is active.

const adminRequest = z.discriminatedUnion("op", [
  z.object({ op: z.literal("revoke"), server: serverName, at: z.number(), release: z.boolean() }),
  z.object({ op: z.literal("resume") }),
]);
export type AdminRequest = z.infer<typeof adminRequest>;

export const adminReply = z.union([
  z.object({ error: failure }),
  z.object({ result: z.unknown() }),
]);

export async function answerAdmin(term: Term, text: string): Promise<string> {
  try {
    return JSON.stringify({
      result: await carryOut(term, parseJson(adminRequest, text, "the request")),
    });
  } catch (error) {
    return adminFailure(error);
  }
}

export function adminFailure(error: unknown): string {
  const { code, message } = asBusError(error);
  return JSON.stringify({ error: { code, message } });
}

async function carryOut(term: Term, request: AdminRequest): Promise<unknown> {
  switch (request.op) {
    case "revoke":
      await term.revoke(request.server, request.at, request.release);
      return null;
    case "resume": {
      const awaited = term.state.embargo?.awaited ?? [];
      await term.run((txn) => easeEmbargo(txn, null));
      return awaited;
    }
  }
}
