import type { ServerResponse } from "node:http";
import type { ErrorCode } from "../../base/core/errors.ts";
import type { Answer } from "../../base/protocol/operation.ts";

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

export function statusOf(answer: Answer): number {
  return answer.ok ? 200 : STATUSES[answer.error.code];
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  const body = JSON.stringify(value);
  response.writeHead(status, {
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body),
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    ...(status === 401 && { "www-authenticate": "Bearer" }),
  });
  response.end(body);
}

export function sendAnswer(response: ServerResponse, answer: Answer): void {
  sendJson(response, statusOf(answer), answer);
}
