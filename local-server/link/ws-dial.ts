import { WebSocket } from "ws";
import type { Route } from "../../packages/base/protocol/dispatcher.ts";
import { CONNECTION_LOST, causeOf, notUpgraded, type Wire, type WireEvents } from "./wire.ts";

/** Dials with `ws`, which knows of no proxy. */
export function dial(url: string, { ca }: Route, events: WireEvents): Wire {
  const socket = new WebSocket(url, { ca, perMessageDeflate: false });
  socket.on("open", events.opened);
  socket.on("message", (data) => events.received(data.toString()));
  socket.on("unexpected-response", (_request, { statusCode }) =>
    events.closed(notUpgraded(statusCode, url)),
  );
  socket.on("error", (error) => events.closed(causeOf(error)));
  socket.on("close", () => events.closed(CONNECTION_LOST));
  return { send: (text: string): void => socket.send(text), close: (): void => socket.terminate() };
}
