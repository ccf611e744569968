import { BusError, parseThread } from "../../base/core/index.ts";
import type { Client } from "../client/index.ts";

const DESCRIPTION = "a person, at the dashboard";

/** The thread that the dashboard acts as. */
export class DashboardActor {
  private constructor(
    readonly thread: string,
    readonly client: Client,
  ) {}

  /** Makes the thread known, so that agents can write to it. A key is one thread, which must be this. */
  static async start(reader: Client, name: string): Promise<DashboardActor> {
    const thread = parseThread(name);
    const client = reader.isRemote ? reader : reader.as(thread);
    const { you } = await client.call("status");
    if (you !== thread) {
      throw new BusError(
        "forbidden",
        `BUS_API_KEY acts as ${you ?? "no thread"}, and not as ${thread}. ` +
          `On the server, make a key with: bus key create --wide --thread ${thread}`,
      );
    }
    return new DashboardActor(thread, client);
  }

  /** Only a peer can write to other servers, or tell them why it forced a claim. */
  async join(): Promise<void> {
    const { client, thread } = this;
    if ((await client.call("status")).relay.state !== "connected") return;
    const threads = await client.call("thread.list");
    if (threads.some((row) => row.thread === thread && row.joined)) return;
    await client.call("join", { description: DESCRIPTION });
  }
}
