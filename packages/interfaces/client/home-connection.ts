import type { Socket } from "node:net";
import {
  BusError,
  LIMITS,
  messageOf,
  requestTooLong,
  systemCodeOf,
} from "../../base/core/index.ts";
import type { SocketReply, SocketRequest } from "../../base/protocol/index.ts";
import { homeSocket, LineReader, LineWriter } from "../../base/system/index.ts";

// The `bus` executable loads this on every call, so it imports no library.

/** `lost`: the connection closed first, so the request may or may not have been carried out. */
type Reply = SocketReply | { type: "lost" };

/** How connecting fails when no server runs, or one is on its way out. */
const NO_SERVER = ["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN"];

/** One connection to a home's socket, with any number of requests in flight. */
export class HomeConnection {
  isClosed = false;
  readonly closed: Promise<void>;
  private lastId = 0;
  private lastSent: number | undefined;
  private readonly writer: LineWriter;
  private readonly awaiting = new Map<number, (reply: Reply) => void>();

  private constructor(private readonly socket: Socket) {
    this.writer = new LineWriter(socket);
    const lines = new LineReader();
    // The server is this same package, behind a socket that only its user can open.
    socket.on("data", (chunk) => lines.take(chunk, (line) => this.receive(JSON.parse(line))));
    socket.on("error", (error) => {
      // The server went with bytes unread, so it cannot have had the last request.
      const unread = ["EPIPE", "ECONNRESET"].includes(String(systemCodeOf(error)));
      if (unread && this.lastSent) this.receive({ id: this.lastSent, type: "retry" });
    });
    this.closed = new Promise((resolve) => {
      socket.on("close", () => {
        this.isClosed = true;
        this.answerAll({ type: "lost" });
        resolve();
      });
    });
  }

  /** Undefined when no server runs on `home`. */
  static open(home: string): Promise<HomeConnection | undefined> {
    // Loaded late, because the hook before a shell command seldom connects.
    const { connect } = process.getBuiltinModule("node:net");
    return new Promise((resolve, reject) => {
      const socket = connect(homeSocket(home), () => resolve(new HomeConnection(socket)));
      socket.on("error", (error) => {
        if (NO_SERVER.includes(String(systemCodeOf(error)))) return resolve(undefined);
        const why = `cannot reach the local server of ${home}: ${messageOf(error)}`;
        reject(new BusError("internal", why));
      });
    });
  }

  nextId(): number {
    return ++this.lastId;
  }

  /** Rejects when `signal` aborts, and tells the server that nobody wants the answer. */
  request(request: SocketRequest, signal?: AbortSignal): Promise<Reply> {
    const { id } = request;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.isClosed) return resolve({ type: "retry", id });
      this.send(request);
      if (!signal) return void this.awaiting.set(id, resolve);
      const cancel = (): void => {
        this.awaiting.delete(id);
        this.send({ type: "cancel", id });
        reject(signal.reason);
      };
      signal.addEventListener("abort", cancel);
      this.awaiting.set(id, (reply) => {
        signal.removeEventListener("abort", cancel);
        resolve(reply);
      });
    });
  }

  send(request: SocketRequest): void {
    const line = JSON.stringify(request);
    // The server would hang up, on every other request too.
    if (Buffer.byteLength(line) > LIMITS.frameBytes) throw requestTooLong();
    this.writer.write(line);
    this.lastSent = request.id;
  }

  close(): void {
    this.socket.destroy();
  }

  private receive(reply: SocketReply): void {
    // Id 0 answers all that the server could not, or will not, read. It then closes the connection.
    if (reply.id === 0) return this.answerAll(reply);
    this.awaiting.get(reply.id)?.(reply);
    this.awaiting.delete(reply.id);
  }

  private answerAll(reply: Reply): void {
    for (const answer of this.awaiting.values()) answer(reply);
    this.awaiting.clear();
  }
}

/** Stops the server of `home`, and resolves once the home is free. False when none was running. */
export async function stopServer(home: string): Promise<boolean> {
  const connection = await HomeConnection.open(home);
  if (!connection) return false;
  const reply = await connection.request({ type: "stop", id: connection.nextId() });
  if (reply.type === "refused") {
    connection.close();
    throw new BusError("forbidden", reply.message);
  }
  await connection.closed;
  return true;
}
