import type { IncomingMessage, ServerResponse } from "node:http";
import type { Writable } from "node:stream";
import {
  type ApiKey,
  type Caller,
  type LocalServer,
  STANDALONE_PROGRAM,
} from "../../../local-server/index.ts";
import { BusError, excerpt, holdThreadOfKey, isHoldThread } from "../../base/core/index.ts";
import {
  type Answered,
  type Command,
  HOLD_HEADER,
  UNDER_HOLDS_HEADER,
} from "../../base/protocol/index.ts";
import { type Deferred, deferred, Emitter } from "../../base/system/index.ts";
import { bearerOf } from "./site-gate.ts";

const NOT_LIVE = "that key is unknown, revoked or expired";

/** What the API's routes share: finding a request's key, and running an operation as that key. */
export class Api {
  /** Fires when the listener is about to close. Streams should end. */
  readonly closing = new Emitter<void>();
  private openCalls = 0;
  private drained: Deferred<void> | undefined;

  constructor(readonly server: LocalServer) {}

  keyOf(request: IncomingMessage, secret: string | undefined = bearerOf(request)): ApiKey {
    if (!secret) throw unauthorized("this needs a key, sent as `Authorization: Bearer KEY`");
    const key = this.server.services.keys.find(secret);
    if (!key) throw unauthorized(NOT_LIVE);
    return key;
  }

  /** Runs an operation as `key`, under the request's `Idempotency-Key`. */
  call(key: ApiKey, response: ServerResponse, { op, input }: Command): Promise<Answered> {
    // It may have ended while the body was on its way.
    if (!this.server.services.keys.isLive(key)) throw unauthorized(NOT_LIVE);
    // The header's standard puts the key in quotes, and most clients leave them out.
    const header = response.req.headers["idempotency-key"]?.toString().replace(/^"(.*)"$/, "$1");
    if (header !== undefined && (input.idempotency_key ?? header) !== header) {
      throw new BusError("invalid", "Idempotency-Key and idempotency_key differ: give just one");
    }
    const holds = this.holdsOf(key, response.req);
    if (this.drained) throw new BusError("unavailable", "the server is stopping. Try again");
    this.openCalls++;
    onceClosed(response, () => {
      if (--this.openCalls === 0) this.drained?.resolve();
    });
    let signal: AbortSignal | undefined;
    const caller = callerOf(key, () => (signal ??= this.whileWanted(key, response)));
    const keyed = header === undefined ? input : { ...input, idempotency_key: header };
    return this.server.call(op, keyed, { ...caller, ...holds });
  }

  /** The threads of the holds that a request names. They can only be those of its own key. */
  private holdsOf(key: ApiKey, { headers }: IncomingMessage): Pick<Caller, "thread" | "holds"> {
    const threadOf = (hold: string): string => {
      const thread = holdThreadOfKey(hold, key.id);
      if (isHoldThread(hold) && isHoldThread(thread)) return thread;
      throw new BusError("invalid", `${excerpt(hold)} is no hold's name: hold- and 12 hex digits`);
    };
    const holds = headers[UNDER_HOLDS_HEADER]?.toString().split(" ").map(threadOf);
    const acting = headers[HOLD_HEADER]?.toString();
    if (acting === undefined || key.thread === null) return { thread: key.thread, holds };
    this.server.services.threads.checkCaller(key.thread);
    return { thread: threadOf(acting), holds };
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

export function callerOf(key: ApiKey, signal: () => AbortSignal): Caller {
  return { thread: key.thread, program: STANDALONE_PROGRAM, files: null, apiKey: key, signal };
}

/** Runs when the response has been written out, or its connection is gone. */
export function onceClosed(response: Writable, run: () => void): void {
  if (response.closed) run();
  else response.once("close", run);
}

/** All values stay text. `parseInput` makes numbers and booleans of those that should be. */
export function queryOf({ url = "" }: IncomingMessage): Record<string, string> {
  const query = new Map<string, string>();
  for (const [name, text] of new URLSearchParams(url.replace(/^[^?]*/, ""))) {
    if (query.has(name)) throw new BusError("invalid", `${excerpt(name)} is given twice`);
    query.set(name, text);
  }
  return Object.fromEntries(query);
}

function unauthorized(why: string): BusError {
  return new BusError("unauthorized", `${why}. On the server, make one with: bus key create`);
}
