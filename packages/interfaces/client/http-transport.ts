import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { LONGEST_CLAIM_MS, readDuration, SECOND } from "../../base/core/duration.ts";
import { BusError, messageOf, systemCodeOf } from "../../base/core/errors.ts";
import { excerpt } from "../../base/core/text.ts";
import type { Route } from "../../base/protocol/dispatcher.ts";
import {
  COMMANDS_PATH,
  HANDOVER_HEADER,
  HANDOVERS_PATH,
  readAnswer,
} from "../../base/protocol/http.ts";
import type { Answered, Handover } from "../../base/protocol/operation.ts";
import { describeProxy, proxyFor } from "../../base/protocol/proxy.ts";
import type { CallOrigin } from "../../base/protocol/socket.ts";
import { isLoopback } from "../../base/protocol/transport.ts";
import { ignore } from "../../base/system/deferred.ts";
import { clientClosed, type Transport } from "./transport.ts";

export interface Remote {
  /** A local server's HTTP address. */
  url: string;
  /** From `bus key create`. Default: `$BUS_API_KEY`. */
  key: string | undefined;
  /** A certificate authority to trust, in PEM. Default: `$BUS_CA_FILE`. */
  caFile: string | undefined;
  /** Allows http:// beyond loopback. Default: whether `$BUS_ALLOW_PLAINTEXT` is 1. */
  allowPlaintext: boolean;
}

/** How long an answer may take, beyond the wait that the call asked for. */
const PATIENCE_MS = 30 * SECOND;
/** For a connection to be made, and for an idle one to be kept. */
const CONNECTION_MS = 10 * SECOND;
/** The codes of failures that come only after a request may have left. */
const BROKEN_OFF = /^(?:ECONNRESET|EPIPE|UND_ERR_(?:SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$/;

interface Post {
  method: "POST";
  headers: Record<string, string>;
  body: string;
  headersTimeout: number;
  signal: AbortSignal | undefined;
}

interface Response extends Pick<IncomingMessage, "statusCode" | "headers"> {
  body: NodeJS.ReadableStream;
}

/** Connections to one server, kept for the next request. */
interface Pool {
  request(url: string, post: Post): Promise<Response>;
  destroy(): unknown;
}

/** Calls a server's HTTP API with a key. */
export class HttpTransport implements Transport {
  readonly hasOneThread = true;
  private isClosed = false;
  private readonly base: string;
  private readonly through: string;
  private readonly headers: Record<string, string>;
  private readonly pool: Promise<Pool>;

  constructor(remote: Remote) {
    const url = parseUrl(remote);
    this.base = url.origin + url.pathname.replace(/\/+$/, "");
    this.headers = {
      authorization: `Bearer ${parseKey(remote.key)}`,
      "content-type": "application/json",
      [HANDOVER_HEADER]: "confirm",
    };
    const proxy = proxyFor(url, process.env);
    this.through = proxy ? ` ${describeProxy(proxy)}` : "";
    this.pool = openPool(url, { proxy, ca: readCa(remote.caFile) });
  }

  async send(
    _origin: CallOrigin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Answered | undefined> {
    const command = Object.assign({}, input, { op });
    try {
      const response = await this.post(COMMANDS_PATH, command, waitOf(op, input), signal);
      // From a proxy in front of the server, these do not say whether the call was run.
      if (response.statusCode === 502 || response.statusCode === 504) return undefined;
      const what = `the answer of ${this.base} (HTTP ${response.statusCode})`;
      const id = response.headers[HANDOVER_HEADER];
      const handover = typeof id === "string" ? this.handoverOf(id) : undefined;
      return { answer: readAnswer(response.text, what), handover };
    } catch (error) {
      signal?.throwIfAborted();
      if (this.isClosed) throw clientClosed();
      if (error instanceof BusError) throw error;
      if (BROKEN_OFF.test(String(systemCodeOf(error)))) return undefined;
      const why = messageOf(error instanceof AggregateError ? error.errors[0] : error);
      throw new BusError(
        "unavailable",
        `cannot reach ${this.base}${this.through} (${why}). On that machine, see: bus status`,
      );
    }
  }

  close(): void {
    this.isClosed = true;
    this.pool.then((pool) => pool.destroy()).catch(ignore);
  }

  private async post(
    path: string,
    value: unknown,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<Response & { text: string }> {
    const pool = await this.pool;
    if (this.isClosed) throw clientClosed();
    const { base, headers } = this;
    const [body, headersTimeout] = [JSON.stringify(value), waitMs + PATIENCE_MS];
    const post: Post = { method: "POST", headers, body, headersTimeout, signal };
    const response = await pool.request(base + path, post);
    return { ...response, text: await text(response.body) };
  }

  /** If the server never hears of it, the messages come again. */
  private handoverOf(id: string): Handover {
    const path = `${HANDOVERS_PATH}/${encodeURIComponent(id)}`;
    const end = (confirmation: object): Promise<void> =>
      this.post(path, confirmation, 0).then(ignore, ignore);
    return {
      written: (count?: number): Promise<void> => end({ written: count !== 0, count }),
      abandoned: (): void => void end({ written: false }),
    };
  }
}

/** undici takes longer to load than the rest of a `bus` command, so only a proxy gets it. */
async function openPool({ protocol }: URL, route: Route): Promise<Pool> {
  if (route.proxy) {
    const dispatcher = (await import("../../base/protocol/dispatcher.ts")).dispatcherFor(route);
    const { request } = await import("undici");
    return {
      request: (url: string, post: Post): Promise<Response> =>
        request(url, { ...post, dispatcher }),
      destroy: (): unknown => dispatcher.destroy(),
    };
  }
  const http =
    protocol === "https:"
      ? process.getBuiltinModule("node:https")
      : process.getBuiltinModule("node:http");
  const agent = new http.Agent({ keepAlive: true, timeout: CONNECTION_MS, ca: route.ca });
  const request = (url: string, post: Post): Promise<Response> =>
    new Promise((resolve, reject) => {
      const sent = http.request(url, { ...post, agent }, (body) =>
        resolve({ statusCode: body.statusCode, headers: body.headers, body }),
      );
      // Once connected, `destroy` without a reason reads as a connection that broke.
      sent.setTimeout(post.headersTimeout, () =>
        sent.destroy(sent.socket?.connecting ? new Error("it does not answer") : undefined),
      );
      sent.on("error", reject).end(post.body);
    });
  return { request, destroy: (): void => agent.destroy() };
}

function waitOf(op: string, input: unknown): number {
  const wait = input instanceof Object && "wait" in input && input.wait;
  if (typeof wait === "string") return readDuration(wait) ?? 0;
  return op === "watch" ? LONGEST_CLAIM_MS : 0;
}

function parseUrl({ url: typed, allowPlaintext }: Remote): URL {
  const url = URL.parse(typed.trim());
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new BusError("invalid", "BUS_URL must look like https://HOST:PORT, with no key in it");
  }
  if (url.protocol === "https:" || allowPlaintext || isLoopback(url.hostname)) return url;
  throw new BusError(
    "invalid",
    `${url.hostname} is beyond loopback, where plaintext would expose the key. Use https://, or set BUS_ALLOW_PLAINTEXT=1 on a private network`,
  );
}

function parseKey(typed: string | undefined): string {
  const key = typed?.trim();
  if (key && /^[\w-]+$/.test(key)) return key;
  throw new BusError(
    "unauthorized",
    `BUS_API_KEY is ${key ? "not a key" : "not set"}. On the server, make one with: bus key create --thread NAME`,
  );
}

function readCa(file: string | undefined): string | undefined {
  try {
    return file ? new TextDecoder().decode(readFileSync(file)) : undefined;
  } catch (error) {
    throw new BusError(
      "invalid",
      `cannot read BUS_CA_FILE ${excerpt(file ?? "")}: ${messageOf(error)}`,
    );
  }
}
