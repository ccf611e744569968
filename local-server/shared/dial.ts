import { isLoopback } from "../../packages/protocol/transport.ts";
import { dialOnceLoaded, type Wire, type WireEvents } from "./wire.ts";

const PROXY_VARIABLES = ["https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"];

/** `ws` is quicker than undici and takes far less memory, so undici is loaded only for a proxy. */
export function dial(url: string, ca: string | null, events: WireEvents): Wire {
  const mayBeProxied =
    !isLoopback(new URL(url).hostname) && PROXY_VARIABLES.some((name) => process.env[name]);
  const library = mayBeProxied ? import("./undici-dial.ts") : import("./ws-dial.ts");
  return dialOnceLoaded(library, url, ca, events);
}
