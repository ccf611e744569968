import {
  dialOnceLoaded,
  type Wire,
  type WireEvents,
  wireOf,
} from "../../local-server/shared/wire.ts";

/** Dials with Node's own WebSocket. That takes no certificate authority, so only then is undici loaded. */
export function dial(url: string, ca: string | null, events: WireEvents): Wire {
  if (ca !== null) {
    return dialOnceLoaded(import("../../local-server/shared/undici-dial.ts"), url, ca, events);
  }
  return wireOf(new WebSocket(url), events, () => undefined);
}
