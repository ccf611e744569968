import type { Agent, ClientRequest, IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import {
  BusError,
  isHoldThread,
  LONGEST_CLAIM_MS,
  messageOf,
  readDuration,
  SECOND,
  systemCodeOf,
  unquote,
} from "../../base/core/index.ts";
import {
  type Answered,
  type CallOrigin,
  COMMANDS_PATH,
  describeProxy,
  HANDOVER_HEADER,
  HANDOVERS_PATH,
  type Handover,
  HOLD_HEADER,
  isLoopback,
  proxyAgentFor,
  proxyFor,
  readAnswer,
  UNDER_HOLDS_HEADER,
} from "../../base/protocol/index.ts";
import { ignore, readBytes } from "../../base/system/index.ts";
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

interface Posting {
  /** The wait that the call asks for. */
  waitMs?: number;
  signal?: AbortSignal | undefined;
  headers?: Record<string, string>;
}

/** How long an answer may take, beyond the wait that the call asked for. */
const PATIENCE_MS = 30 * SECOND;
/** For a connection to be made, and for an idle one to be kept. */
const CONNECTION_MS = 10 * SECOND;

/** Calls a server's HTTP API with a key. It is on `node:http`, as undici would double the time of a command. */
export class HttpTransport implements Transport {
  readonly isRemote = true;
  private isClosed = false;
  private readonly base: string;
  private readonly through: string;
  private readonly headers: Record<string, string>;
  private readonly ca: string | undefined;
  private readonly http: typeof import("node:http") | typeof import("node:https");
  private readonly agent: Promise<Agent>;

  constructor({ url: typed, key, caFile, allowPlaintext }: Remote) {
    const url = parseUrl(typed, allowPlaintext);
    this.base = url.origin + url.pathname.replace(/\/+$/, "");
    this.headers = {
      authorization: `Bearer ${parseKey(key)}`,
      "content-type": "application/json",
      [HANDOVER_HEADER]: "confirm",
    };
    const proxy = proxyFor(url, process.env);
    this.through = proxy ? ` ${describeProxy(proxy)}` : "";
    this.ca = caFile ? new TextDecoder().decode(readBytes("BUS_CA_FILE", caFile)) : undefined;
    this.http = process.getBuiltinModule(url.protocol === "https:" ? "node:https" : "node:http");
    this.agent = proxy
      ? proxyAgentFor(proxy)
      : Promise.resolve(new this.http.Agent({ keepAlive: true, timeout: CONNECTION_MS }));
  }

  async send(
    origin: CallOrigin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Answered | undefined> {
    const command = Object.assign({}, input, { op });
    try {
      const how = { waitMs: waitOf(op, input), signal, headers: holdHeaders(origin) };
      const { response, body } = await this.post(COMMANDS_PATH, command, how);
      // From a proxy in front of the server, these do not say whether the call was run.
      if (response.statusCode === 502 || response.statusCode === 504) return undefined;
      const what = `the answer of ${this.base} (HTTP ${response.statusCode})`;
      const id = response.headers[HANDOVER_HEADER];
      const handover = typeof id === "string" ? this.handoverOf(id) : undefined;
      return { answer: readAnswer(body, what), handover };
    } catch (error) {
      signal?.throwIfAborted();
      if (this.isClosed) throw clientClosed();
      if (error instanceof BusError) throw error;
      if (mayHaveLeft(error)) return undefined;
      const why = messageOf(error instanceof AggregateError ? error.errors[0] : error);
      throw new BusError(
        "unavailable",
        `cannot reach ${this.base}${this.through} (${why}). On that machine, see: bus status`,
      );
    }
  }

  close(): void {
    this.isClosed = true;
    this.agent.then((agent) => agent.destroy(), ignore);
  }

  private async post(
    path: string,
    value: unknown,
    { waitMs = 0, signal, headers: more }: Posting = {},
  ): Promise<{ response: IncomingMessage; body: string }> {
    const { ca } = this;
    const headers = { ...this.headers, ...more };
    const agent = await this.agent;
    if (this.isClosed) throw clientClosed();
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const options = { method: "POST", headers, agent, ca, signal };
      const sent = this.http.request(this.base + path, options, resolve);
      watchTunnel(sent, reject);
      // Once connected, `destroy` without a reason reads as a connection that broke.
      sent.setTimeout(waitMs + PATIENCE_MS, () =>
        sent.destroy(sent.socket?.connecting ? new Error("it does not answer") : undefined),
      );
      sent.on("error", reject).end(JSON.stringify(value));
    });
    return { response, body: await text(response) };
  }

  /** If the server never hears of it, the messages come again. */
  private handoverOf(id: string): Handover {
    const path = `${HANDOVERS_PATH}/${encodeURIComponent(id)}`;
    const end = (confirmation: object): Promise<void> =>
      this.post(path, confirmation).then(ignore, ignore);
    return {
      written: (count?: number): Promise<void> => end({ written: count !== 0, count }),
      abandoned: (): void => void end({ written: false }),
    };
  }
}

function holdHeaders({ thread, holds = [] }: CallOrigin): Record<string, string> {
  const around = holds.filter(isHoldThread).join(" ");
  return {
    ...(thread !== null && isHoldThread(thread) && { [HOLD_HEADER]: thread }),
    ...(around && { [UNDER_HOLDS_HEADER]: around }),
  };
}

/** Whether a request failed on a connection that was open, as in a `read ETIMEDOUT`. */
function mayHaveLeft(error: unknown): boolean {
  const wasReading = error instanceof Error && "syscall" in error && error.syscall === "read";
  return wasReading || ["ECONNRESET", "EPIPE"].includes(String(systemCodeOf(error)));
}

/** A proxy that opens no tunnel has passed nothing on. Its refusal is not the server's answer. */
function watchTunnel(sent: ClientRequest, fail: (error: Error) => void): void {
  const timer = setTimeout(() => fail(new Error("it does not answer")), CONNECTION_MS).unref();
  sent.once("socket", () => clearTimeout(timer));
  sent.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
    if (statusCode !== 200) fail(new Error(`the proxy answered HTTP ${statusCode}`));
  });
}

function waitOf(op: string, input: unknown): number {
  const wait = input instanceof Object && "wait" in input && input.wait;
  if (typeof wait === "string") return readDuration(wait) ?? 0;
  return op === "watch" ? LONGEST_CLAIM_MS : 0;
}

function parseUrl(typed: string, allowPlaintext: boolean): URL {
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
  const key = unquote(typed?.trim() ?? "");
  if (/^[\w-]+$/.test(key)) return key;
  throw new BusError(
    "unauthorized",
    `BUS_API_KEY is ${key ? "not a key" : "not set"}. On the server, make one with: bus key create --thread NAME`,
  );
}
