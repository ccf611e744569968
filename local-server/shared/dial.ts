import { mayBeProxied } from "../../packages/protocol/transport.ts";
import { dialOnceLoaded, type Wire, type WireEvents } from "./wire.ts";

export function dial(url: string, ca: string | null, events: WireEvents): Wire {
  const library = mayBeProxied(new URL(url)) ? import("./undici-dial.ts") : import("./ws-dial.ts");
  return dialOnceLoaded(library, url, ca, events);
}
