import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { BusError, printableJson } from "../../base/core/index.ts";
import type { CallOrigin } from "../../base/protocol/index.ts";
import { ignore, type Log } from "../../base/system/index.ts";
import { Client, type ConnectOptions, originOf, SocketTransport } from "../client/index.ts";
import { identityOfBuild, type ServedHome, serveHome, takeFromOnDemand } from "../home/index.ts";
import { HttpService } from "../http/index.ts";

export interface EmbedOptions extends Pick<ConnectOptions, "thread" | "cwd"> {
  /** The directory to serve. It is made if it is missing. */
  home: string;
  /** A pino logger will do. Default: warnings and errors go to stderr. */
  log?: Log | undefined;
}

/** A client whose local server runs in this process. */
export interface EmbeddedClient extends Client {
  /** Aborts when serving ends: at `close`, or with a `BusError` if the home's files are deleted. */
  readonly signal: AbortSignal;
  /** Also stops the server, and resolves once the home is free. */
  close(): Promise<void>;
}

const warn: Log["warn"] = (facts, message) => console.error("bus:", message, printableJson(facts));
const TO_STDERR: Log = { info: ignore, warn, error: warn };

/** Serves a home in this process. It starts no daemon, and `bus` beside it calls this server. */
export async function embed(options: EmbedOptions): Promise<EmbeddedClient> {
  if (!options?.home) throw new BusError("invalid", "name the directory to serve: embed({ home })");
  const [home, origin] = [resolve(options.home), originOf(options)];
  const manifest = createRequire(import.meta.url).resolve("bb-plugin-bus/package.json");
  const { dial } = await import("../../../local-server/link/dial.ts");
  const served = await serveHome({
    identity: identityOfBuild(home, dirname(manifest)),
    log: options.log ?? TO_STDERR,
    dial,
    http: new HttpService(),
    makeWay: (): boolean => false,
    stop: (): string => `a program serves this home itself (pid ${process.pid}). Stop that program`,
    lock: await takeFromOnDemand(home),
  });
  return new Embedded(new OwnSocket(home, served), origin);
}

/** The program calls its own socket, so its calls have the limits and handovers of any other's. */
class OwnSocket extends SocketTransport {
  readonly ended = new AbortController();
  private closing: Promise<void> | undefined;

  constructor(
    home: string,
    private readonly served: ServedHome,
  ) {
    super(home, undefined);
    served.lost.addEventListener("abort", () => {
      const why = `this program no longer serves ${home}, because ${served.lost.reason} was deleted`;
      this.close(new BusError("internal", why));
    });
  }

  /** A client from `as` closes this too, and awaits nothing. */
  override close(why?: BusError): Promise<void> {
    super.close(why);
    this.closing ??= this.served.close();
    this.closing.catch(ignore);
    this.ended.abort(why);
    return this.closing;
  }
}

class Embedded extends Client implements EmbeddedClient {
  readonly signal: AbortSignal;

  constructor(
    private readonly socket: OwnSocket,
    origin: CallOrigin,
  ) {
    super(socket, origin);
    this.signal = socket.ended.signal;
  }

  override close(): Promise<void> {
    super.close();
    return this.socket.close();
  }
}
