import { z } from "zod";
import type { Host, HostedThread, Outcome, Parcel } from "../../local-server/host.ts";
import { systemCodeOf } from "../core/errors.ts";
import type { Delivery } from "../core/messages/kinds.ts";
import { type BbApi, type BbThread, getThread } from "./api.ts";
import type { Senders } from "./senders.ts";

export const PROGRAM = "bb bus";

const MODES = { imm: "steer-if-active", que: "queue-if-active" } as const;
const held = z.object({ delivery: z.string().refine((delivery) => delivery !== "sent") });

function isBusy({ status }: BbThread): boolean {
  return ["pending", "starting", "active", "stopping"].includes(status);
}

/** bb, as the host of a local server's threads. */
export class BbHost implements Host {
  readonly program = PROGRAM;
  readonly unknownThread = "not a thread bb knows";

  constructor(
    private readonly bb: BbApi,
    private readonly senders: Senders,
  ) {}

  async lookUp(name: string): Promise<HostedThread | undefined> {
    const thread = await getThread(this.bb.sdk, name);
    if (!thread) return undefined;
    const state = thread.archivedAt ? "archived" : "active";
    return { state, activity: isBusy(thread) ? "working" : "idle" };
  }

  async deliver(threadId: string, delivery: Delivery, parcels: Parcel[]): Promise<Outcome> {
    const thread = await getThread(this.bb.sdk, threadId);
    if (!thread || thread.archivedAt) return "gone";
    // In bb's queue each would become a turn of its own, so they gather here until the turn ends.
    if (delivery === "que" && isBusy(thread)) return "later";
    const text = parcels.map((parcel) => parcel.text).join("\n\n");
    const senderThreadId = await this.senders.choose(thread, parcels);
    try {
      const receipt = await this.bb.sdk.threads.send({
        threadId,
        mode: MODES[delivery],
        input: [{ type: "text", text, mentions: [] }],
        senderThreadId,
      });
      return held.safeParse(receipt).success ? "queued" : "sent";
    } catch (error) {
      // Only an older bb refuses a thread that awaits a human. A newer one queues the message.
      if (systemCodeOf(error) === "awaiting_user_interaction") return "later";
      throw error;
    }
  }
}
