import { PubHeaders } from "@nats-io/jetstream";
import { createInbox, headers, type Msg, type NatsConnection } from "@nats-io/transport-node";
import { z } from "zod";
import { compiled } from "../../packages/base/protocol/compiled.ts";
import { parseJson } from "../../packages/base/protocol/parse.ts";
import { type Deferred, deferred } from "../../packages/base/system/deferred.ts";

const acknowledgement = z.object({
  seq: z.number().default(0),
  error: z.object({ description: z.string() }).optional(),
});

/**
 * Compare-and-swap on a bucket's keys, one at a time. It sends what `KV.put` does, but that makes a
 * timer and an `Error` for each call, and every shared claim would wait for them.
 */
export class Writer {
  private readonly inbox = createInbox();
  private writes = 0;
  private current: { reply: string; answer: Deferred<Msg> } | undefined;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly connection: NatsConnection,
    private readonly bucket: string,
    timeoutMs: number,
  ) {
    connection.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => {
        if (error) this.current?.answer.reject(error);
        // The answer to a write that timed out may still come.
        else if (message.subject === this.current?.reply) this.current.answer.resolve(message);
      },
    });
    const giveUp = (): void => this.current?.answer.reject(new Error("timeout"));
    this.timer = setTimeout(giveUp, timeoutMs).unref();
  }

  /** Returns the key's new revision. */
  async swap(key: string, bytes: Uint8Array, revision: number): Promise<number> {
    if (this.current) throw new Error("another write is in flight");
    const reply = `${this.inbox}.${++this.writes}`;
    const expected = headers();
    expected.set(PubHeaders.ExpectedLastSubjectSequenceHdr, String(revision));
    this.connection.publish(`$KV.${this.bucket}.${key}`, bytes, { reply, headers: expected });
    this.current = { reply, answer: deferred() };
    this.timer.refresh();
    try {
      return revisionIn(await this.current.answer.promise);
    } finally {
      this.current = undefined;
    }
  }
}

function revisionIn(answer: Msg): number {
  if (answer.headers?.hasError) throw new Error("no node of NATS takes writes");
  const { seq, error } = parseJson(compiled(acknowledgement), answer.string(), "NATS's answer");
  if (error || seq === 0) throw new Error(error?.description ?? "NATS gave no revision");
  return seq;
}
