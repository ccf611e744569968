import { renameSync, rmSync } from "node:fs";
import { createServer, type Server, type Socket } from "node:net";
import { LIMITS, messageOf, requestTooLong } from "../packages/base/core/index.ts";
import {
  type Answered,
  type CommandLine,
  type Handover,
  mismatchOf,
  type PrintedAnswer,
  readSocketRequest,
  SOCKET_PROTOCOL,
  type SocketReply,
  type SocketRequest,
  type WorkRequest,
} from "../packages/base/protocol/index.ts";
import {
  type Deferred,
  deferred,
  inodeOf,
  LineReader,
  LineWriter,
  listenPrivately,
} from "../packages/base/system/index.ts";
import { type Caller, STANDALONE_PROGRAM } from "./base/index.ts";
import { nodeFiles } from "./files/index.ts";

/** A client with this many calls unanswered is not read from until some are. */
const CALLS_IN_FLIGHT = 4_096;
/** Calls that wait for news have a limit of their own, or they could block the call that ends them. */
const CALLS_WAITING = 65_536;
const DRAIN_MS = 3_000;

export interface SocketOptions {
  call(operation: string, input: unknown, caller: Caller): Promise<Answered>;
  /** Runs a command line, under its `key` unless it names one. It never rejects. */
  run(line: CommandLine, caller: Caller): Promise<PrintedAnswer>;
  /** A client built at `builtAt` has called. Return true to make way for its newer code. */
  makeWay(builtAt: number): boolean;
  /** Whether the home has lost its database. Callers are then sent to the successor. */
  isLost(): boolean;
  /** Asks the owner to stop this server. Returns the reason if it will not. */
  stop(): string | undefined;
}

/** A request that is being worked on, or whose messages the client has yet to confirm. */
interface OpenCall {
  aborter?: AbortController;
  cancelled: boolean;
  handover?: Handover | undefined;
}

type Done = PrintedAnswer | Answered;

interface Connection {
  socket: Socket;
  writer: LineWriter;
  calls: Map<number, OpenCall>;
  /** How many of `calls` wait for news. */
  waiting: number;
}

function reply({ writer }: Connection, answer: SocketReply): void {
  writer.write(JSON.stringify(answer));
}

/** Stops reading from a client that has too many calls open, or does not read its answers. */
function regulate({ socket, calls, waiting }: Connection): void {
  const working = calls.size - Math.min(waiting, CALLS_WAITING);
  if (working > CALLS_IN_FLIGHT || socket.writableNeedDrain) socket.pause();
  else if (socket.isPaused()) socket.resume();
}

function hangUp({ socket, writer }: Connection): void {
  writer.flush();
  socket.destroySoon();
}

/** Serves a home's Unix socket. Whoever can open it is trusted. */
export class HomeSocket {
  private readonly server: Server = createServer((socket) => this.accept(socket));
  private readonly clients = new Set<Connection>();
  private draining: Deferred<void> | undefined;
  private bound: { path: string; inode: number | undefined } | undefined;

  constructor(private readonly options: SocketOptions) {}

  /** Listens at `path`, unless it does already. Call it again to recover from a deleted socket. */
  async listen(path: string): Promise<void> {
    if (this.draining || this.isBound()) return;
    if (this.server.listening) this.server.close();
    // Closing removes the name that was bound, and by then `path` may be another server's.
    const draft = `${path}~`;
    await listenPrivately(this.server, draft);
    renameSync(draft, path);
    this.bound = { path, inode: inodeOf(path) };
  }

  /** Stops taking calls, lets those under way finish, and sends those that wait to the successor. */
  async drain(): Promise<void> {
    this.draining = deferred();
    if (this.bound && this.isBound()) rmSync(this.bound.path, { force: true });
    this.server.close();
    for (const { calls } of this.clients) for (const open of calls.values()) open.aborter?.abort();
    const timer = setTimeout(this.draining.resolve, DRAIN_MS);
    this.checkDrained();
    await this.draining.promise;
    clearTimeout(timer);
  }

  /** Closes every connection. A client that asked for the stop takes that as its completion. */
  hangUp(): void {
    for (const client of this.clients) {
      // Whatever such a client still awaits has not been read, and never will be.
      if (client.calls.size === 0) reply(client, { id: 0, type: "retry" });
      hangUp(client);
    }
  }

  private isBound(): boolean {
    const { bound, server } = this;
    return server.listening && bound !== undefined && inodeOf(bound.path) === bound.inode;
  }

  private accept(socket: Socket): void {
    const calls = new Map<number, OpenCall>();
    const client: Connection = { socket, writer: new LineWriter(socket), calls, waiting: 0 };
    this.clients.add(client);
    const lines = new LineReader(LIMITS.frameBytes);
    socket.on("data", (chunk) => {
      try {
        if (socket.writableEnded) return;
        const whole = lines.take(chunk, (line) => this.receive(client, readSocketRequest(line)));
        if (!whole) throw requestTooLong();
        regulate(client);
      } catch (error) {
        reply(client, { id: 0, type: "refused", message: messageOf(error) });
        hangUp(client);
      }
    });
    socket.on("drain", () => regulate(client));
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.clients.delete(client);
      for (const id of calls.keys()) this.cancel(calls, id);
      this.checkDrained();
    });
  }

  private receive(client: Connection, request: SocketRequest): void {
    const { id } = request;
    if (request.type === "cancel") this.cancel(client.calls, id);
    else if (request.type === "written") void this.confirm(client, id, request.count);
    else if (request.type === "stop") {
      const message = this.options.stop();
      if (message === undefined) reply(client, { id, type: "done" });
      else reply(client, { id, type: "refused", message });
    } else if (this.draining || this.options.isLost() || this.makesWayFor(request)) {
      reply(client, { id, type: "retry" });
    } else {
      const message = mismatchOf(request);
      if (message === undefined) this.work(client, request);
      else reply(client, { id, type: "refused", message });
    }
  }

  /** An earlier release may have been built later, and could not open this home. */
  private makesWayFor(request: WorkRequest): boolean {
    if (request.type !== "argv" || request.protocol < SOCKET_PROTOCOL) return false;
    return this.options.makeWay(request.builtAt);
  }

  private work(client: Connection, request: WorkRequest): void {
    const { id } = request;
    const open: OpenCall = { cancelled: false };
    client.calls.set(id, open);
    const signal = (): AbortSignal => {
      if (!open.aborter) {
        open.aborter = new AbortController();
        client.waiting++;
        regulate(client);
      }
      if (open.cancelled || this.draining) open.aborter.abort();
      return open.aborter.signal;
    };
    const files = nodeFiles(request.cwd, request.userHome);
    const caller: Caller = { program: STANDALONE_PROGRAM, files, signal, ...request };
    if (request.type === "argv") files.piped = request.piped;
    const working: Promise<Done> =
      request.type === "argv"
        ? this.options.run(request, caller)
        : this.options.call(request.op, request.input, caller);
    void working.then((answered) => this.answer(client, id, open, answered));
  }

  private answer(client: Connection, id: number, open: OpenCall, answered: Done): void {
    if (open.aborter) client.waiting--;
    const confirm = answered.handover !== undefined;
    if (open.cancelled) answered.handover?.abandoned();
    else if (open.aborter?.signal.aborted && !confirm) reply(client, { id, type: "retry" });
    else if ("printed" in answered) {
      reply(client, { id, type: "printed", confirm, ...answered.printed });
    } else reply(client, { id, type: "answer", confirm, answer: answered.answer });
    if (confirm && !open.cancelled) open.handover = answered.handover;
    else this.finish(client.calls, id);
    regulate(client);
  }

  private async confirm(client: Connection, id: number, count: number | undefined): Promise<void> {
    const { calls } = client;
    const open = calls.get(id);
    const handover = open?.handover;
    if (open) open.handover = undefined;
    try {
      await handover?.written(count);
      reply(client, { id, type: "done" });
    } catch (error) {
      reply(client, { id, type: "refused", message: messageOf(error) });
    }
    if (handover) this.finish(calls, id);
  }

  private cancel(calls: Map<number, OpenCall>, id: number): void {
    const open = calls.get(id);
    if (!open) return;
    open.cancelled = true;
    open.aborter?.abort();
    if (!open.handover) return;
    open.handover.abandoned();
    this.finish(calls, id);
  }

  private finish(calls: Map<number, OpenCall>, id: number): void {
    calls.delete(id);
    this.checkDrained();
  }

  private checkDrained(): void {
    if (this.draining && [...this.clients].every(({ calls }) => calls.size === 0)) {
      this.draining.resolve();
    }
  }
}
