import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { LIMITS } from "../../packages/base/core/limits.ts";
import type { Relay } from "../relay.ts";

/** How long a closing connection may take to read its farewell. */
const CLOSE_GRACE_MS = 1_000;
/** What a connection may send before its token is verified. A hello takes under half. */
const STRANGER_BYTES = 16 * 1024;

/** Makes a WebSocket, which runs over `stream`, a session of `relay`. */
export function attach(socket: WebSocket, stream: Duplex, relay: Relay): void {
  const session = relay.accept({
    send: (text: string, flushed: () => void): void => socket.send(text, flushed),
    pause: (): void => socket.pause(),
    resume: (): void => socket.resume(),
    close: (): void => hangUp(socket),
  });
  socket.on("message", (data) => session.receive(data.toString()));
  socket.on("error", () => session.close());
  socket.on("close", () => session.close());
  // Left to itself, `ws` would queue pongs without end for a client that never reads.
  socket.on("ping", (data) => socket.bufferedAmount < LIMITS.frameBytes && socket.pong(data));

  // Counted on the stream, since `ws` gathers a whole frame before it shows any of it.
  let bytes = 0;
  stream.prependListener("data", function count(chunk: Buffer): void {
    if (session.server !== "") return void stream.off("data", count);
    bytes += chunk.length;
    if (bytes <= STRANGER_BYTES) return;
    session.end("protocol", `a hello is past the limit of ${STRANGER_BYTES} bytes`);
    socket.pause();
  });
}

export function hangUp(socket: WebSocket): void {
  socket.close();
  setTimeout(() => socket.terminate(), CLOSE_GRACE_MS).unref();
}
