import type { ConnectionOptions } from "node:tls";
import type { ClientOptions } from "ws";
import { messageOf } from "../../packages/base/core/index.ts";
import { proxyAgentFor } from "../../packages/base/protocol/index.ts";
import { type Network, type Route, routeTo } from "./relay-config.ts";

export interface SocketEvents {
  opened(): void;
  received(text: string): void;
  closed(why: string): void;
}

export interface RelaySocket {
  send(text: string): void;
  close(): void;
}

/** Opens a WebSocket. It reports through `events`, and only after it has returned. */
export type Dial = (url: string, network: Network, events: SocketEvents) => RelaySocket;

/** As much of the standard WebSocket as we use. `ws` also says why one failed. */
interface StandardSocket extends RelaySocket {
  addEventListener(type: "open" | "close", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "error", listener: (event: object) => void): void;
}

type Open = (url: string, route: Route, hungUp: AbortSignal) => Promise<StandardSocket>;

export const dial: Dial = dialWith(openWs);

/** bb's build of a plugin has broken `ws` before, so there Node's WebSocket serves where it can. */
export const dialInBb: Dial = dialWith(async (url, route, hungUp) =>
  route.proxy || route.ca ? openWs(url, route, hungUp) : new WebSocket(url),
);

/** A server without a relay never loads `ws`. */
async function openWs(url: string, route: Route, hungUp: AbortSignal): Promise<StandardSocket> {
  const { WebSocket } = await import("ws");
  const agent = route.proxy && (await proxyAgentFor(route.proxy, route.proxyCa, hungUp));
  const tls: ConnectionOptions = { ca: route.ca };
  if (route.pinned) tls.checkServerIdentity = (): undefined => undefined;
  const socket = new WebSocket(url, { ...(tls as ClientOptions), agent, perMessageDeflate: false });
  // `close` alone would wait for a relay that may be frozen.
  hungUp.addEventListener("abort", () => socket.terminate());
  return socket;
}

function dialWith(open: Open): Dial {
  return (url: string, network: Network, events: SocketEvents): RelaySocket => {
    const hangUp = new AbortController();
    let socket: StandardSocket | undefined;
    const connect = async (): Promise<void> => {
      socket = await open(url, routeTo(url, network), hangUp.signal);
      socket.addEventListener("open", events.opened);
      socket.addEventListener("message", ({ data }) => events.received(String(data)));
      socket.addEventListener("close", () => events.closed("the connection was lost"));
      socket.addEventListener("error", (event) =>
        events.closed(explain("error" in event ? event.error : undefined, url)),
      );
      if (hangUp.signal.aborted) socket.close();
    };
    connect().catch((error: unknown) => events.closed(messageOf(error)));
    return {
      send: (text: string): void => socket?.send(text),
      close(): void {
        hangUp.abort();
        socket?.close();
      },
    };
  };
}

function explain(error: unknown, url: string): string {
  // A host with several addresses fails with an error for each, and no message of its own.
  const why = messageOf((error instanceof AggregateError ? error.errors[0] : error) ?? "");
  const [, status] = /^Unexpected server response: (\d+)/.exec(why) ?? [];
  if (why === "socket hang up" && url.startsWith("ws:"))
    return `${why}. If it serves TLS, write wss://`;
  if (status === undefined) return why || "the connection failed";
  // A redirect is not followed, since the token would go wherever it points.
  const hint =
    (status === "301" || status === "308") && !url.endsWith("/")
      ? `Try it with a final slash: ${url}/`
      : "Check the URL, and any proxy before the relay";
  return `it answered HTTP ${status} and not as a WebSocket. ${hint}`;
}
