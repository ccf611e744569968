import { type Dial, dialWith } from "./wire.ts";

/** Only undici knows of proxies, and it is slow to load and large, so it is loaded just for them. */
export const dial: Dial = dialWith(({ proxy }) =>
  proxy ? import("./undici-dial.ts") : import("./ws-dial.ts"),
);
