import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import { asBusError } from "../../base/core/index.ts";
import {
  type ArgumentsOf,
  eventOperations,
  type OperationName,
  parseInput,
  type ResultOf,
  resultOf,
} from "../../base/protocol/index.ts";
import { ignore } from "../../base/system/index.ts";
import { type Api, callerOf, queryOf } from "./api.ts";

const GOING_AWAY = 1001;
const REFUSED = 1008;
/** A reader has nothing to say. */
const FRAME_BYTES = 1_024;

const socketQuery = eventOperations.events.input.pick({ after: true, type: true, ref: true });

/** A browser can set no header, so it offers this subprotocol, and its key as a second. */
const SUBPROTOCOL = "bus";

function offeredKey({ headers }: IncomingMessage): string | undefined {
  const offered = headers["sec-websocket-protocol"]?.split(",").map((one) => one.trim()) ?? [];
  return offered.includes(SUBPROTOCOL) ? offered.find((one) => one !== SUBPROTOCOL) : undefined;
}

/** Resolves once the frames have left, so a slow reader lags in the store and not in memory. */
function send(ws: WebSocket, socket: Duplex, frames: object[]): Promise<void> {
  return new Promise((resolve) => {
    const last = frames.at(-1);
    // A reader that vanished is noticed only by writing to it.
    if (!last) return ws.ping(undefined, undefined, () => resolve());
    socket.cork();
    for (const frame of frames.slice(0, -1)) ws.send(JSON.stringify(frame));
    ws.send(JSON.stringify(last), () => resolve());
    socket.uncork();
  });
}

/** `/ws`: a snapshot, then every event after it, or after the id in `?after=`. */
export function serveEvents(
  api: Api,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  const key = api.keyOf(request, offeredKey(request));
  const query = parseInput(socketQuery, queryOf(request), "the query");
  const signal = api.whileWanted(key, socket);
  const caller = callerOf(key, () => signal);
  const read = async <Name extends OperationName>(
    op: Name,
    input: ArgumentsOf<Name>,
  ): Promise<ResultOf<Name>> =>
    // An answer's type follows from the name that was called.
    resultOf((await api.server.call(op, input, caller)).answer) as ResultOf<Name>;
  const feed = async (ws: WebSocket): Promise<void> => {
    const snapshot = await read("snapshot", {});
    await send(ws, socket, [{ snapshot }]);
    for (let after = query.after ?? snapshot.stream_id; !signal.aborted; ) {
      const page = { ...query, after, n: 500, wait: "30s" };
      const { entries, next, missed } = await read("events", page);
      await send(ws, socket, missed > 0 ? [{ missed }, ...entries] : entries);
      after = next;
      // Catching up needs no commit, so nothing else would give other work a turn.
      await new Promise(setImmediate);
    }
  };
  const serve = (ws: WebSocket): void => {
    ws.on("error", ignore);
    // Or a reader that pings and never reads would pile up answers here.
    ws.on("ping", (data) => socket.writableNeedDrain || ws.pong(data));
    const end = (): void => ws.close(GOING_AWAY, "the server is stopping, or the key has ended");
    signal.addEventListener("abort", end);
    feed(ws).then(end, (failure: unknown) => {
      const { code, message } = asBusError(failure);
      ws.send(JSON.stringify({ error: { code, message } }));
      ws.close(REFUSED, code);
    });
  };
  // The default would send back the first that was offered, which may be the key.
  const handleProtocols = (offered: Set<string>): string | false =>
    offered.has(SUBPROTOCOL) && SUBPROTOCOL;
  const options = { noServer: true, maxPayload: FRAME_BYTES, autoPong: false, handleProtocols };
  // Inside bb, this is loaded only if someone uses it.
  import("ws")
    .then(({ WebSocketServer }) =>
      new WebSocketServer(options).handleUpgrade(request, socket, head, serve),
    )
    .catch(() => socket.destroy());
}
