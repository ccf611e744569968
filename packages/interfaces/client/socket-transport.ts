import { BusError } from "../../base/core/errors.ts";
import type { Answered, Handover } from "../../base/protocol/operation.ts";
import { connectOrStart } from "./daemon.ts";
import { HomeConnection } from "./home-connection.ts";
import type { Origin } from "./origin.ts";
import { clientClosed, type Transport } from "./transport.ts";

/** One connection to a home's socket. When it breaks, the next call makes another. */
export class SocketTransport implements Transport {
  private connection: HomeConnection | undefined;
  private connecting: Promise<HomeConnection> | undefined;
  private isClosed = false;
  private readonly restart: boolean;

  constructor(
    private readonly home: string,
    private readonly executable: string,
    restart: boolean = true,
  ) {
    this.restart = restart;
  }

  async send(
    { thread, cwd, userHome, conversations, pid, holds, network }: Origin,
    op: string,
    input: unknown,
    signal: AbortSignal | undefined,
  ): Promise<Answered | undefined> {
    for (;;) {
      const connection = this.connection?.isClosed === false ? this.connection : await this.open();
      const id = connection.nextId();
      const request = {
        type: "call",
        id,
        thread,
        cwd,
        userHome,
        conversations,
        pid,
        holds,
        network,
        op,
        input,
      } as const;
      const reply = await connection.request(request, signal);
      if (reply.type === "answer") {
        return reply.confirm ? { answer: reply.answer, handover: lent(connection, id) } : reply;
      }
      if (this.isClosed) throw clientClosed();
      if (reply.type === "refused") throw new BusError("invalid", reply.message);
      if (reply.type === "lost") return undefined;
      await connection.closed;
    }
  }

  open(): Promise<HomeConnection> {
    if (this.isClosed) return Promise.reject(clientClosed());
    this.connecting ??= this.dial()
      .then((connection) => {
        this.connection = connection;
        if (this.isClosed) connection.close();
        return connection;
      })
      .finally(() => {
        this.connecting = undefined;
      });
    return this.connecting;
  }

  close(): void {
    this.isClosed = true;
    this.connection?.close();
  }

  private async dial(): Promise<HomeConnection> {
    if (this.restart || !this.connection) return connectOrStart(this.home, this.executable);
    const connection = await HomeConnection.open(this.home);
    if (connection) return connection;
    throw new BusError("unavailable", "the local server has stopped. Any bus command starts it");
  }
}

/** A confirmation that is lost only means that the messages come again, under the same numbers. */
function lent(connection: HomeConnection, id: number): Handover {
  return {
    async written(count?: number): Promise<void> {
      await connection.request({ type: "written", id, count });
    },
    abandoned: (): void => connection.send({ type: "cancel", id }),
  };
}
