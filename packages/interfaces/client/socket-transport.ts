import { BusError } from "../../base/core/index.ts";
import {
  type Answered,
  type CallOrigin,
  type CommandLine,
  type Handover,
  type PrintedAnswer,
  SOCKET_PROTOCOL,
  type SocketReply,
  type WorkRequest,
} from "../../base/protocol/index.ts";
import { buildStamp } from "../../base/system/index.ts";
import { connectOrStart } from "./daemon.ts";
import { HomeConnection } from "./home-connection.ts";
import { NOBODY } from "./origin.ts";
import { clientClosed, type Transport } from "./transport.ts";

/** One connection to a home's socket. When it breaks, the next call makes another. */
export class SocketTransport implements Transport {
  private connection: HomeConnection | undefined;
  private connecting: Promise<HomeConnection> | undefined;
  /** The one connection whose server was asked to make way. */
  private outdated: HomeConnection | undefined;
  /** Once it is closed, what every call throws. */
  private closedBy: BusError | undefined;

  /** `executable` starts a server if none runs. Without `restart`, it starts only the first. */
  constructor(
    private readonly home: string,
    private readonly executable: string | undefined,
    private readonly restart: boolean = true,
  ) {}

  async send(
    origin: CallOrigin,
    op: string,
    input: unknown,
    signal?: AbortSignal,
  ): Promise<Answered | undefined> {
    const [protocol, network] = [SOCKET_PROTOCOL, networkFor([op], origin)];
    const [reply, handover] = await this.exchange(
      (id) => ({ type: "call", id, protocol, op, input, ...origin, network }),
      signal,
    );
    return reply?.type === "answer" ? { answer: reply.answer, handover } : undefined;
  }

  /** Like `send`, for a command line, which the server parses and answers as text. */
  async run(origin: CallOrigin, line: CommandLine): Promise<PrintedAnswer | undefined> {
    const [reply, handover] = await this.exchange((id) => argvRequest(id, origin, line));
    return reply?.type === "printed" ? { printed: reply, handover } : undefined;
  }

  open(): Promise<HomeConnection> {
    if (this.closedBy) return Promise.reject(this.closedBy);
    this.connecting ??= this.dial()
      .then((connection) => {
        this.connection = connection;
        if (this.closedBy) connection.close();
        return connection;
      })
      .finally(() => {
        this.connecting = undefined;
      });
    return this.connecting;
  }

  close(why: BusError = clientClosed()): void {
    this.closedBy ??= why;
    this.connection?.close();
  }

  /** Empty if the answer was lost. What a stopping server did not run goes to its successor. */
  private async exchange(
    requestFor: (id: number) => WorkRequest,
    signal?: AbortSignal,
  ): Promise<[reply?: SocketReply, handover?: Handover]> {
    for (;;) {
      const connection = this.connection?.isClosed === false ? this.connection : await this.open();
      const reply = await connection.request(requestFor(connection.nextId()), signal);
      if ("confirm" in reply)
        return reply.confirm ? [reply, handoverOf(connection, reply.id)] : [reply];
      if (this.closedBy) throw this.closedBy;
      if (reply.type === "lost") return [];
      if (reply.type === "refused" && !(await this.makesWay(connection))) {
        throw new BusError("invalid", reply.message);
      }
      await connection.closed;
    }
  }

  /** A daemon of an earlier protocol refuses calls. It must go even if it was built later than this. */
  private async makesWay(connection: HomeConnection): Promise<boolean> {
    this.outdated ??= connection;
    if (this.outdated !== connection) return false;
    return (await askToMakeWay(connection)).type === "retry";
  }

  private async dial(): Promise<HomeConnection> {
    const { home, executable, connection: last } = this;
    const mayStart = this.restart || !last || last === this.outdated;
    const connection = await (executable && mayStart
      ? connectOrStart(home, executable)
      : HomeConnection.open(home));
    if (connection) return connection;
    throw new BusError("unavailable", "the local server has stopped. Any bus command starts it");
  }
}

/** A daemon that was started on demand, and no other server, makes way for a later build: it says `retry`. */
export function askToMakeWay(connection: HomeConnection): ReturnType<HomeConnection["request"]> {
  const [id, builtAt] = [connection.nextId(), Number.MAX_SAFE_INTEGER];
  return connection.request(argvRequest(id, NOBODY, { argv: ["build"] }, builtAt));
}

/** Only `connect` and `webhook add` need the proxy variables, which may hold a password. */
function networkFor(words: string[], origin: CallOrigin): CallOrigin["network"] {
  const dials = words.some((word) => ["connect", "webhook", "webhook.add"].includes(word));
  return dials ? origin.network : undefined;
}

function argvRequest(
  id: number,
  origin: CallOrigin,
  line: CommandLine,
  builtAt: number = buildStamp.builtAt,
): WorkRequest {
  const network = networkFor(line.argv, origin);
  return { type: "argv", id, protocol: SOCKET_PROTOCOL, builtAt, ...line, ...origin, network };
}

/** A confirmation that is lost only means that the messages come again, under the same numbers. */
function handoverOf(connection: HomeConnection, id: number): Handover {
  const abandoned = (): void => connection.send({ type: "cancel", id });
  const written = async (count?: number): Promise<void> => {
    if (count === 0) abandoned();
    else await connection.request({ type: "written", id, count });
  };
  return { written, abandoned };
}
