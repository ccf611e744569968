import * as z from "zod";
import type { HostMessage } from "../../../local-server/index.ts";
import { BUS_SENDER, DAY, messageOf, splitAddress } from "../../base/core/index.ts";
import type { Log } from "../../base/system/index.ts";
import { answerOf, type BbApi, type BbThread, bbThread, getThread } from "./api.ts";

const CARRIER_KEY = "carrier thread";
/** Every bb has this project. It has no repository, so a thread in it gets no worktree. */
const PERSONAL_PROJECT = "proj_personal";
const CARRIER_PROMPT =
  "The bus plugin names this thread as the sender of messages that come from no thread of this " +
  "server. It has no work. If you are an agent reading this, do nothing.";

/**
 * Chooses the thread that bb records as a wake's sender. A wake without one, or whose sender is its
 * recipient, would be recorded as the user's own words and run with the user's authority.
 */
export class Senders {
  private findingCarrier: Promise<string> | undefined;

  constructor(
    private readonly bb: BbApi,
    private readonly log: Log,
  ) {}

  async choose(recipient: BbThread, messages: HostMessage[]): Promise<string> {
    const [author, other] = new Set(messages.map(({ from }) => from));
    if (author && !other && (await this.canSign(author, recipient))) return author;
    this.findingCarrier ??= this.carrier(recipient).finally(() => {
      this.findingCarrier = undefined;
    });
    const carrier = await this.findingCarrier.catch((error: unknown) => {
      this.log.warn({ why: messageOf(error) }, "bb made no carrier thread, so another stands in");
    });
    return carrier !== undefined && carrier !== recipient.id ? carrier : this.anyBut(recipient);
  }

  private async canSign(author: string, recipient: BbThread): Promise<boolean> {
    const mayBeInBb = author !== BUS_SENDER && !splitAddress(author).server;
    return mayBeInBb && author !== recipient.id && !!(await getThread(this.bb.sdk, author));
  }

  /** A hidden thread that does no work: its first turn is set far ahead, and it is archived at once. */
  private async carrier({ providerId }: BbThread): Promise<string> {
    const { sdk, storage } = this.bb;
    const kept = await storage.kv.get(CARRIER_KEY);
    const thread =
      (typeof kept === "string" && (await getThread(sdk, kept))) ||
      (await answerOf(
        bbThread,
        sdk.threads.spawn({
          projectId: PERSONAL_PROJECT,
          providerId,
          environment: { type: "project-default" },
          title: "bus",
          prompt: CARRIER_PROMPT,
          visibility: "hidden",
          sendAt: Date.now() + 365 * DAY,
        }),
      ));
    if (thread.id !== kept) await storage.kv.set(CARRIER_KEY, thread.id);
    if (thread.archivedAt) return thread.id;
    // Before 0.41 bb ignores `sendAt`, and is starting the thread by now.
    if (thread.status !== "pending") await sdk.threads.stop({ threadId: thread.id });
    await sdk.threads.archive({ threadId: thread.id });
    return thread.id;
  }

  private async anyBut(recipient: BbThread): Promise<string> {
    const listed = this.bb.sdk.threads.list({ includeHidden: true, limit: 2 });
    const other = (await answerOf(z.array(bbThread), listed)).find(({ id }) => id !== recipient.id);
    if (other) return other.id;
    throw new Error("bb has no other thread to name as the sender");
  }
}
