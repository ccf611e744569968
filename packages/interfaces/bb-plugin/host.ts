import * as z from "zod";
import type {
  DeliveryResult,
  Host,
  HostedThread,
  HostMessage,
} from "../../../local-server/index.ts";
import { BUS_SENDER, systemCodeOf, threadOf } from "../../base/core/index.ts";
import type { Delivery } from "../../base/core/messages/index.ts";
import { answerOf, type BbApi, type BbThread, getThread } from "./api.ts";
import type { Senders } from "./senders.ts";

export const PROGRAM = "bb bus";

/** `steer-if-active` would do for `imm`, but bb 0.39 refuses it for a thread whose turn failed. */
const MODES = { imm: "auto", que: "queue-if-active" } as const;
/** How bb 0.39 refuses a thread that awaits a human, or is starting or stopping. Later ones queue. */
const NOT_NOW = ["awaiting_user_interaction", "thread_not_writable"];
const INTERRUPTED = "system/thread/interrupted";

const threadEvents = z.array(
  z.object({
    type: z.string(),
    createdAt: z.number(),
    data: z.object({ reason: z.unknown().optional() }),
  }),
);
const interactions = z.array(z.object({ status: z.string() }));
const held = z.object({ delivery: z.string().refine((delivery) => delivery !== "sent") });

function isBusy({ status }: BbThread): boolean {
  return ["pending", "starting", "active", "stopping"].includes(status);
}

/** bb, as the host of a local server's threads. */
export class BbHost implements Host {
  readonly program = PROGRAM;
  readonly unknownThread = "not a thread bb knows";

  constructor(
    readonly id: string,
    private readonly bb: BbApi,
    private readonly senders: Senders,
  ) {}

  async lookUp(name: string): Promise<HostedThread | undefined> {
    const thread = await getThread(this.bb.sdk, name);
    if (!thread) return undefined;
    if (thread.archivedAt) return { state: "archived", activity: null };
    // Asked of an idle thread too: a plugin's question needs no turn.
    const pending = await answerOf(
      interactions,
      this.bb.sdk.threads.interactions.list({ threadId: name }),
    );
    const waits = pending.some(({ status }) => status === "pending");
    if (waits) return { state: "active", activity: "waiting" };
    return { state: "active", activity: isBusy(thread) ? "working" : "idle" };
  }

  async deliver(
    threadId: string,
    delivery: Delivery,
    messages: HostMessage[],
  ): Promise<DeliveryResult> {
    const thread = await getThread(this.bb.sdk, threadId);
    if (!thread || thread.archivedAt) return "gone";
    // In bb's queue each would become a turn of its own, so they gather here until the turn ends.
    if (delivery === "que" && isBusy(thread)) return "later";
    const text = messages.map((message) => message.text).join("\n\n");
    const senderThreadId = await this.senders.choose(thread, messages);
    // Asked last, and of a busy thread too: it may be stopping, or have been stopped just now.
    if (await this.wouldUndoStop(threadId, messages)) return "later";
    try {
      const receipt = await this.bb.sdk.threads.send({
        threadId,
        mode: MODES[delivery],
        input: [{ type: "text", text, mentions: [] }],
        senderThreadId,
      });
      return held.safeParse(receipt).success ? "queued" : "sent";
    } catch (error) {
      if (NOT_NOW.some((code) => code === systemCodeOf(error))) return "later";
      throw error;
    }
  }

  /**
   * Only newer mail starts a thread that someone stopped. A notice does not: it follows from what
   * the stopped turn did, and a `GRANTED` would have the agent merge after all.
   */
  private async wouldUndoStop(threadId: string, messages: HostMessage[]): Promise<boolean> {
    const types = [INTERRUPTED, "client/turn/requested"];
    const request = this.bb.sdk.threads.events.list({ threadId, types, order: "desc", limit: "1" });
    const [last] = await answerOf(threadEvents, request);
    const stopped = last?.type === INTERRUPTED && last.data.reason === "manual-stop";
    const isNews = ({ from, storedAt }: HostMessage): boolean =>
      threadOf(from) !== BUS_SENDER && storedAt > (last?.createdAt ?? 0);
    return stopped && !messages.some(isNews);
  }
}
