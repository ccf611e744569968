import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex, Writable } from "node:stream";
import type { ApiKey } from "../../../local-server/api/keys.ts";
import type { Caller } from "../../../local-server/base/call.ts";
import { STANDALONE_PROGRAM } from "../../../local-server/base/host.ts";
import type { LocalServer } from "../../../local-server/server.ts";
import { BusError } from "../../base/core/errors.ts";
import { excerpt } from "../../base/core/text.ts";
import { failureAnswer } from "../../base/protocol/answer.ts";
import type { Answered } from "../../base/protocol/operation.ts";
import type { Command } from "../../base/protocol/parse.ts";
import { type Deferred, deferred, ignore } from "../../base/system/deferred.ts";
import { Emitter } from "../../base/system/emitter.ts";
import type { Gate } from "./gate.ts";
import { sendAnswer, statusOf } from "./reply.ts";

type Route = (request: IncomingMessage, response: ServerResponse) => unknown;
type Upgrade = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

/**
 * What routes are added to. Every request has passed the Host and Origin checks, and a `BusError`
 * that a route throws is its answer. A route asks for its own key, with `gate.keyOf`.
 */
export class Api {
  /** By method and path, as in `GET /health`. A last segment of `*` stands for any. */
  readonly routes = new Map<string, Route>();
  /** By path. A handler may throw, until it has taken the socket. */
  readonly upgrades = new Map<string, Upgrade>();
  /** OpenAPI path items, for the routes that are added. */
  readonly paths: Record<string, unknown> = {};
  /** Fires when the listener is about to close. Streams should end. */
  readonly closing = new Emitter<void>();
  private openCalls = 0;
  private drained: Deferred<void> | undefined;

  constructor(
    readonly server: LocalServer,
    readonly gate: Gate,
  ) {}

  async respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    try {
      this.gate.checkSite(request);
      const { method = "" } = request;
      const name = `${method} ${pathOf(request)}`;
      const route = this.routes.get(name) ?? this.routes.get(name.replace(/[^/]+$/, "*"));
      if (!route) throw noRoute(method, pathOf(request));
      await route(request, response);
    } catch (error) {
      if (response.headersSent) response.destroy();
      else sendAnswer(response, failureAnswer(error));
    }
  }

  /** Runs an operation as `key`, under the request's `Idempotency-Key`. */
  call(key: ApiKey, response: ServerResponse, { op, input }: Command): Promise<Answered> {
    // It may have ended while the body was on its way.
    this.gate.requireLive(key);
    // The header's standard puts the key in quotes, and most clients leave them out.
    const header = response.req.headers["idempotency-key"]?.toString().replace(/^"(.*)"$/, "$1");
    if (header !== undefined && (input.idempotency_key ?? header) !== header) {
      throw new BusError("invalid", "Idempotency-Key and idempotency_key differ: give just one");
    }
    if (this.drained) throw new BusError("unavailable", "the server is stopping. Try again");
    this.openCalls++;
    onceClosed(response, () => {
      if (--this.openCalls === 0) this.drained?.resolve();
    });
    let signal: AbortSignal | undefined;
    const caller = callerOf(key, () => (signal ??= this.whileWanted(key, response)));
    const keyed = header === undefined ? input : { ...input, idempotency_key: header };
    return this.server.call(op, keyed, caller);
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    socket.on("error", ignore);
    try {
      this.gate.checkSite(request);
      const path = pathOf(request);
      const upgrade = this.upgrades.get(path);
      if (!upgrade) throw noRoute("WebSocket", path);
      upgrade(request, socket, head);
    } catch (error) {
      const answer = failureAnswer(error);
      const status = statusOf(answer);
      const headers = "content-type: application/json\r\nconnection: close";
      const text = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${JSON.stringify(answer)}`;
      socket.end(text, () => socket.destroy());
    }
  }

  /** Ends the calls that wait, and gives those under way `ms` to finish. */
  async drain(ms: number): Promise<void> {
    this.drained = deferred();
    this.closing.emit();
    const timer = setTimeout(this.drained.resolve, this.openCalls === 0 ? 0 : ms);
    await this.drained.promise;
    clearTimeout(timer);
  }

  /** Aborts when `response` closes, the key ends or the listener stops. */
  whileWanted(key: ApiKey, response: Writable): AbortSignal {
    const aborter = new AbortController();
    const abort = (): void => aborter.abort();
    if (this.drained) return AbortSignal.abort();
    const cancels = [this.closing.on(abort), this.server.services.keys.whenEnded(key, abort)];
    onceClosed(response, () => {
      abort();
      for (const cancel of cancels) cancel();
    });
    return aborter.signal;
  }
}

export function callerOf({ thread, readOnly }: ApiKey, signal: () => AbortSignal): Caller {
  const upTo = readOnly ? "read" : "write";
  return { thread, program: STANDALONE_PROGRAM, files: null, upTo, signal };
}

/** Runs when the response has been written out, or its connection is gone. */
export function onceClosed(response: Writable, run: () => void): void {
  if (response.closed) run();
  else response.once("close", run);
}

export function pathOf({ url = "" }: IncomingMessage): string {
  return url.replace(/\?.*/, "");
}

function noRoute(method: string, path: string): BusError {
  return new BusError("not_found", `there is no ${method} ${excerpt(path)}. See: /openapi.json`);
}
