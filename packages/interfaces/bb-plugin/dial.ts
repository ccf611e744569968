import { type Dial, type Dialler, dialWith, wireOf } from "../../../local-server/link/wire.ts";

const builtIn: Dialler = {
  dial: (url, _route, events) => wireOf(new WebSocket(url), events, () => undefined),
};

/** Node's own WebSocket takes no proxy and no certificate authority. Only then is undici loaded. */
export const dial: Dial = dialWith(async ({ proxy, ca }) =>
  proxy || ca !== undefined ? import("../../../local-server/link/undici-dial.ts") : builtIn,
);
