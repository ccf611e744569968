import { z } from "zod";
import { attempt, BusError } from "../../packages/base/core/errors.ts";
import { excerpt } from "../../packages/base/core/text.ts";
import { refusePlaintext } from "../../packages/base/protocol/transport.ts";
import { network } from "./route.ts";

/** Its key in the store. */
export const RELAY_CONFIG = "relay";
export const relayConfig = network.extend({ urls: z.array(z.string()), token: z.string() });
export type RelayConfig = z.infer<typeof relayConfig>;

export function parseRelayUrls(text: string, allowPlaintext: boolean): string[] {
  return text.split(",").map((typed) => {
    const url = URL.parse(typed.trim().replace(/^http/i, "ws"));
    if (!url || !/^wss?:$/.test(url.protocol)) {
      throw new BusError(
        "invalid",
        `${excerpt(typed)} is not a relay's URL: write wss://HOST:PORT or ws://127.0.0.1:PORT`,
      );
    }
    if (url.username || url.password || url.search || url.hash) {
      throw new BusError(
        "invalid",
        "a relay's URL takes no credentials and no query: pass the token with --token-file",
      );
    }
    if (url.protocol === "ws:") refusePlaintext(url.hostname, allowPlaintext, "Use wss://");
    // To a proxy before the relay, `/bus/` and `/bus` differ.
    return url.pathname === "/" ? url.origin : url.href;
  });
}

const tokenAsJson = z.object({ token: z.string() });

/** Reads what `relay token` prints, with or without `--json`. */
export function parseToken(text: string, source: string): string {
  const token = (attempt(() => tokenAsJson.parse(JSON.parse(text)).token) ?? text).trim();
  if (/^[\w-]+\.[\w-]+\.[\w-]*$/.test(token) && token.length <= 4096) return token;
  throw new BusError(
    "unauthorized",
    `${source} does not hold a token. Make one beside the relay with: bus relay token NAME`,
  );
}
