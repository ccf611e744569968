import { messageOf } from "../../packages/core/errors.ts";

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
export type Dial = (url: string, ca: string | null, events: WireEvents) => Wire;

/** Dials with a library that is still loading, since a server without a relay needs none. */
export function dialOnceLoaded(
  library: Promise<{ dial: Dial }>,
  ...[url, ca, events]: Parameters<Dial>
): Wire {
  let wire: Wire | undefined;
  let closed = false;
  library
    .then(({ dial }) => {
      if (!closed) wire = dial(url, ca, events);
    })
    .catch((error: unknown) => events.closed(messageOf(error)));
  return {
    send: (text: string): void => wire?.send(text),
    close(): void {
      closed = true;
      wire?.close();
    },
  };
}

/** A host with several addresses fails with an error for each, and no message of its own. */
export function causeOf(error: Error): string {
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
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
