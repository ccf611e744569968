import type { HttpBindings } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context, Hono } from "hono";
import { type ErrorCode, EXIT_CODES } from "../../base/core/index.ts";
import type { Answer } from "../../base/protocol/index.ts";

export type App = Hono<{ Bindings: HttpBindings }>;
export type HttpContext = Context<{ Bindings: HttpBindings }>;

export const STATUSES: Record<ErrorCode, number> = {
  invalid: 400,
  limit: 413,
  unknown_address: 404,
  not_found: 404,
  not_joined: 409,
  not_held: 409,
  conflict: 409,
  deadlock: 409,
  no_relay: 409,
  busy: 409,
  unauthorized: 401,
  forbidden: 403,
  internal: 500,
  unsupported: 501,
  blind: 503,
  unavailable: 503,
};

/** 200 stands for exit code 0 alone, so that `curl -f` fails wherever `bus` does. */
export function statusOf(answer: Answer): number {
  if (!answer.ok) return STATUSES[answer.error.code];
  if (answer.exit_code === 0) return 200;
  return answer.exit_code === EXIT_CODES.unavailable ? STATUSES.unavailable : STATUSES.busy;
}

/** Writes to Node's own response, since a web `Response` takes longer to make than most calls. */
export function sendJson({ env }: HttpContext, status: number, value: unknown): Response {
  const body = JSON.stringify(value);
  env.outgoing.writeHead(status, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    ...(status === 401 && { "www-authenticate": "Bearer" }),
  });
  env.outgoing.end(body);
  return RESPONSE_ALREADY_SENT;
}

export function sendAnswer(c: HttpContext, answer: Answer): Response {
  return sendJson(c, statusOf(answer), answer);
}
