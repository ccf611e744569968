import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { SECOND } from "../../base/core/duration.ts";
import type { Route } from "../../base/protocol/dispatcher.ts";
import { ignore } from "../../base/system/deferred.ts";

export interface Post {
  headers: Record<string, string>;
  body: string;
  /** How long the server may stay silent. */
  patienceMs: number;
  signal?: AbortSignal | undefined;
}

export interface Response {
  statusCode: number | undefined;
  headers: IncomingMessage["headers"];
  body: string;
}

/** Connections to one HTTP server, kept for the next request. */
export interface HttpLine {
  post(url: string, post: Post): Promise<Response>;
  close(): void;
}

/** The codes of failures that come only after a request may have left. */
export const BROKEN_OFF = [
  "ECONNRESET",
  "EPIPE",
  "UND_ERR_SOCKET",
  "UND_ERR_HEADERS_TIMEOUT",
  "UND_ERR_BODY_TIMEOUT",
];

/** For a connection to be made, and for an idle one to be kept. */
const CONNECTION_MS = 10 * SECOND;

/** Only undici knows of proxies, and it is slow to load, so it is loaded just for them. */
export async function openHttpLine(url: URL, route: Route): Promise<HttpLine> {
  return route.proxy ? proxiedLine(route) : directLine(url, route);
}

function directLine({ protocol }: URL, { ca }: Route): HttpLine {
  const { Agent, request } =
    protocol === "https:"
      ? process.getBuiltinModule("node:https")
      : process.getBuiltinModule("node:http");
  const agent = new Agent({ keepAlive: true, timeout: CONNECTION_MS, ca });
  return {
    async post(url: string, { headers, body, patienceMs, signal }: Post): Promise<Response> {
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        const sent = request(url, { method: "POST", headers, agent, signal }, resolve);
        // Once connected, `destroy` without a reason reads as a connection that broke.
        sent.setTimeout(patienceMs, () =>
          sent.destroy(sent.socket?.connecting ? new Error("it does not answer") : undefined),
        );
        sent.on("error", reject).end(body);
      });
      const { statusCode } = response;
      return { statusCode, headers: response.headers, body: await text(response) };
    },
    close: (): void => agent.destroy(),
  };
}

async function proxiedLine(route: Route): Promise<HttpLine> {
  const [{ request }, { dispatcherFor }] = await Promise.all([
    import("undici"),
    import("../../base/protocol/dispatcher.ts"),
  ]);
  const dispatcher = dispatcherFor(route);
  return {
    async post(url: string, { patienceMs: headersTimeout, ...post }: Post): Promise<Response> {
      const response = await request(url, { method: "POST", ...post, dispatcher, headersTimeout });
      return { ...response, body: await response.body.text() };
    },
    close: (): void => void dispatcher.destroy().catch(ignore),
  };
}
