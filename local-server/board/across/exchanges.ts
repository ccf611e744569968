import { BusError } from "../../../packages/base/core/index.ts";
import type { PacketOf } from "../../../packages/base/protocol/index.ts";
import { type Clock, type Deferred, deferred } from "../../../packages/base/system/index.ts";
import type { Connection } from "../../link/index.ts";
import { ANSWER_WITHIN_MS, send } from "./packets.ts";

type Answer = PacketOf<"answer">["answer"];

/** The home was not connected, so nothing reached it. */
export class Offline extends BusError {}

function unreachable(home: string, why: string): string {
  return `${home}, the home of that board, is unreachable: ${why}`;
}

/** The packets that were sent to homes, and wait for their answers. */
export class Exchanges {
  private readonly awaited = new Map<string, Deferred<Answer>>();

  constructor(private readonly clock: Clock) {}

  async ask(
    connection: Connection,
    home: string,
    thread: string | null,
    id: string,
    body: string,
  ): Promise<Answer> {
    const answer = deferred<Answer>();
    this.awaited.set(`${home} ${id}`, answer);
    const cancel = this.clock.after(ANSWER_WITHIN_MS, () =>
      answer.reject(new BusError("unavailable", unreachable(home, "it does not answer"))),
    );
    const offline = `${unreachable(home, "no server of that name is connected to the relay")}. Nothing was done`;
    send(connection, home, thread, body).then(
      (online) => online || answer.reject(new Offline("unavailable", offline)),
      answer.reject,
    );
    try {
      return await answer.promise;
    } finally {
      cancel();
      this.awaited.delete(`${home} ${id}`);
    }
  }

  answered(home: string, { id, answer }: PacketOf<"answer">): void {
    this.awaited.get(`${home} ${id}`)?.resolve(answer);
  }

  failAll(error: BusError): void {
    for (const answer of this.awaited.values()) answer.reject(error);
  }
}
