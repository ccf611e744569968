import { readFileSync } from "node:fs";
import { LONGEST_CLAIM_MS, readDuration, SECOND } from "../../base/core/duration.ts";
import { BusError, messageOf, systemCodeOf } from "../../base/core/errors.ts";
import { excerpt } from "../../base/core/text.ts";
import {
  COMMANDS_PATH,
  HANDOVER_HEADER,
  HANDOVERS_PATH,
  readAnswer,
} from "../../base/protocol/http.ts";
import type { Answered, Handover } from "../../base/protocol/operation.ts";
import { describeProxy, proxyFor } from "../../base/protocol/proxy.ts";
import { isLoopback } from "../../base/protocol/transport.ts";
import { ignore } from "../../base/system/deferred.ts";
import { BROKEN_OFF, type HttpLine, openHttpLine, type Response } from "./http-line.ts";
import type { Origin } from "./origin.ts";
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

/** Calls a server's HTTP API with a key. */
export class HttpTransport implements Transport {
  readonly hasOneThread = true;
  private isClosed = false;
  private readonly base: string;
  private readonly through: string;
  private readonly headers: Record<string, string>;
  private readonly line: Promise<HttpLine>;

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
    this.line = openHttpLine(url, { proxy, ca: readCa(remote.caFile) });
  }

  async send(
    _origin: Origin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Answered | undefined> {
    const command = Object.assign({}, input, { op });
    try {
      const response = await this.post(COMMANDS_PATH, command, waitOf(op, input), signal);
      if (response.statusCode === 502 || response.statusCode === 504) return undefined;
      const what = `the answer of ${this.base} (HTTP ${response.statusCode})`;
      const id = response.headers[HANDOVER_HEADER];
      const handover = typeof id === "string" ? this.lent(id) : undefined;
      return { answer: readAnswer(response.body, what), handover };
    } catch (error) {
      signal?.throwIfAborted();
      if (this.isClosed) throw clientClosed();
      if (error instanceof BusError) throw error;
      if (BROKEN_OFF.includes(String(systemCodeOf(error)))) return undefined;
      const why = messageOf(error instanceof AggregateError ? error.errors[0] : error);
      throw new BusError(
        "unavailable",
        `cannot reach ${this.base}${this.through} (${why}). On that machine, see: bus status`,
      );
    }
  }

  close(): void {
    this.isClosed = true;
    this.line.then((line) => line.close(), ignore);
  }

  private async post(
    path: string,
    value: unknown,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<Response> {
    const line = await this.line;
    if (this.isClosed) throw clientClosed();
    const post = { headers: this.headers, body: JSON.stringify(value), signal };
    return line.post(this.base + path, { ...post, patienceMs: waitMs + PATIENCE_MS });
  }

  /** If the server never hears of it, the messages come again. */
  private lent(id: string): Handover {
    const end = (outcome: { written: boolean; count?: number | undefined }): Promise<void> =>
      this.post(`${HANDOVERS_PATH}/${encodeURIComponent(id)}`, outcome, 0).then(ignore, ignore);
    return {
      written: (count?: number): Promise<void> => end({ written: count !== 0, count }),
      abandoned: (): void => void end({ written: false }),
    };
  }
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
