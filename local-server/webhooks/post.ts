import { createHmac } from "node:crypto";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { SECOND, systemCodeOf } from "../../packages/base/core/index.ts";
import { type Alert, proxyAgentFor } from "../../packages/base/protocol/index.ts";
import { type Clock, ignore } from "../../packages/base/system/index.ts";
import { routeTo } from "../link/index.ts";
import type { Webhook } from "./webhook.ts";

export const ANSWER_WITHIN_MS = 10 * SECOND;

/** Makes one try. Resolves with null if the receiver took the alert, and else with why not. */
export async function post(
  webhook: Webhook,
  id: string,
  alert: Alert,
  clock: Clock,
  stopped: AbortSignal,
): Promise<string | null> {
  const body = JSON.stringify(alert);
  const headers = signedHeaders(webhook.secret, id, Math.floor(clock.wall() / SECOND), body);
  const over = new AbortController();
  const end = (): void => over.abort();
  const cancelTimeout = clock.after(ANSWER_WITHIN_MS, end);
  stopped.addEventListener("abort", end);
  try {
    const status = await statusOf(webhook, headers, body, over.signal);
    if (status >= 200 && status < 300) return null;
    return status >= 300 && status < 400
      ? `it answered HTTP ${status}, and no redirect is followed`
      : `it answered HTTP ${status}`;
  } catch (error) {
    if (over.signal.aborted) return `it did not answer within ${ANSWER_WITHIN_MS / SECOND} s`;
    // The error's message would name the host.
    return `the connection failed (${systemCodeOf(error) ?? "no cause given"})`;
  } finally {
    cancelTimeout();
    stopped.removeEventListener("abort", end);
    end();
  }
}

/** As Standard Webhooks has them. */
function signedHeaders(
  secret: string,
  id: string,
  seconds: number,
  body: string,
): Record<string, string> {
  const hmac = createHmac("sha256", Buffer.from(secret, "base64"));
  return {
    "content-type": "application/json",
    "user-agent": "bus",
    "webhook-id": id,
    "webhook-timestamp": String(seconds),
    "webhook-signature": `v1,${hmac.update(`${id}.${seconds}.${body}`).digest("base64")}`,
  };
}

/** The answer's body is never read: it may be endless, or repeat the URL. */
async function statusOf(
  { url, network }: Webhook,
  headers: Record<string, string>,
  body: string,
  signal: AbortSignal,
): Promise<number> {
  const { proxy, ca, proxyCa } = routeTo(url, network);
  const agent = proxy ? await proxyAgentFor(proxy, proxyCa, signal) : false;
  const { request } = url.startsWith("https:")
    ? process.getBuiltinModule("node:https")
    : process.getBuiltinModule("node:http");
  const sent = request(url, { method: "POST", headers, agent, ca, signal });
  sent.on("error", ignore).end(body);
  const [response]: IncomingMessage[] = await once(sent, "response", { signal });
  response?.destroy();
  return response?.statusCode ?? 0;
}
