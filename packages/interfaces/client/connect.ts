import { createRequire } from "node:module";
import { resolve } from "node:path";
import type { CallOrigin } from "../../base/protocol/index.ts";
import { busHome } from "../../base/system/index.ts";
import { Client } from "./client.ts";
import type { Remote } from "./http-transport.ts";
import { processOrigin } from "./origin.ts";
import { SocketTransport } from "./socket-transport.ts";

export interface ConnectOptions extends Partial<Remote> {
  /** Who calls. Default: `$BB_THREAD_ID`, else `$BUS_THREAD`. Null is nobody. */
  thread?: string | null | undefined;
  /** The home whose local server to use, and to start if none runs. Default: `$BUS_HOME`. */
  home?: string | undefined;
  /** Where relative paths start. */
  cwd?: string | undefined;
  /** The `bus` executable that starts a server. Default: this package's. */
  executable?: string | undefined;
  /** With false, a server that stops is not started again: calls fail as `unavailable` meanwhile. */
  restart?: boolean | undefined;
}

export function originOf({ thread, cwd }: ConnectOptions): CallOrigin {
  const given = processOrigin();
  const named = thread !== undefined && { thread, conversations: undefined };
  return { ...given, ...named, cwd: cwd === undefined ? given.cwd : resolve(cwd) };
}

/** Connects to `url` (default `$BUS_URL`, unless `home` is given), or else to a home's socket. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { env } = process;
  const { home, url = home === undefined ? env.BUS_URL : undefined } = options;
  const origin = originOf(options);
  if (url) {
    const { HttpTransport } = await import("./http-transport.ts");
    const {
      key = env.BUS_API_KEY,
      caFile = env.BUS_CA_FILE,
      allowPlaintext = env.BUS_ALLOW_PLAINTEXT === "1",
    } = options;
    return new Client(new HttpTransport({ url, key, caFile, allowPlaintext }), origin);
  }
  const executable =
    options.executable ?? createRequire(import.meta.url).resolve("bb-plugin-bus/bus");
  const path = home === undefined ? busHome() : resolve(home);
  const transport = new SocketTransport(path, executable, options.restart);
  await transport.open();
  return new Client(transport, origin);
}
