import { messageOf } from "../../packages/base/core/errors.ts";
import type { Route } from "../../packages/base/protocol/dispatcher.ts";
import { type Network, routeTo } from "./route.ts";

export const CONNECTION_LOST = "the connection was lost";

export interface Wire {
  send(text: string): void;
  close(): void;
}

export interface WireEvents {
  opened(): void;
  received(text: string): void;
  closed(why: string): void;
}

/** Opens a WebSocket. It reports through `events`, and only after it has returned. */
export type Dial = (url: string, network: Network, events: WireEvents) => Wire;

export interface Dialler {
  dial(url: string, route: Route, events: WireEvents): Wire;
}

/** Dials with the library that `load` picks for the route. A server without a relay needs none. */
export function dialWith(load: (route: Route) => Promise<Dialler>): Dial {
  return (url: string, network: Network, events: WireEvents): Wire => {
    let wire: Wire | undefined;
    let closed = false;
    const open = async (): Promise<void> => {
      const route = routeTo(url, network);
      const { dial } = await load(route);
      if (!closed) wire = dial(url, route, events);
    };
    open().catch((error: unknown) => events.closed(messageOf(error)));
    return {
      send: (text: string): void => wire?.send(text),
      close(): void {
        closed = true;
        wire?.close();
      },
    };
  };
}

/** A host with several addresses fails with an error for each, and no message of its own. */
export function causeOf(error: Error): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}

/** A redirect is not followed, since the token would go wherever it points. */
export function notUpgraded(status: number | undefined, url: string): string {
  const isMoved = (status === 301 || status === 308) && !url.endsWith("/");
  const hint = isMoved
    ? `Try it with a final slash: ${url}/`
    : "Check the URL, and any proxy before the relay";
  return `it answered HTTP ${status} and not as a WebSocket. ${hint}`;
}

/** As much of the standard WebSocket as we use. */
export interface StandardSocket extends Wire {
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
  addEventListener(type: "open" | "error" | "close", listener: () => void): void;
}

/** Drives a standard WebSocket. `explain` gives the cause that its events leave out. */
export function wireOf(
  socket: StandardSocket,
  events: WireEvents,
  explain: () => string | undefined,
): Wire {
  let opened = false;
  const closed = (): void =>
    events.closed(explain() ?? (opened ? CONNECTION_LOST : "the connection failed"));
  socket.addEventListener("open", () => {
    opened = true;
    events.opened();
  });
  socket.addEventListener("message", ({ data }) => events.received(String(data)));
  socket.addEventListener("error", closed);
  socket.addEventListener("close", closed);
  return { send: (text: string): void => socket.send(text), close: (): void => socket.close() };
}
