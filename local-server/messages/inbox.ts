import type { Delivery } from "../../packages/base/core/messages/index.ts";
import type { Handover } from "../../packages/base/protocol/index.ts";
import { Sleepers } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Mailbox } from "./mailbox.ts";
import type { Message } from "./rows.ts";

export const MESSAGES_PER_HANDOVER = 1_000;
/** A reader that has neither written its messages out nor gone by now is taken to be stuck. */
const HANDOVER_TIMEOUT_MS = 60_000;

export interface Taken extends Handover {
  messages: Message[];
}

/** Hands a thread's waiting messages to one reader at a time, so that they go out once, in order. */
export class Inbox {
  /** The threads whose messages a reader has taken, and has yet to write out. */
  readonly handingOver = new Set<string>();
  /** Woken under a thread's name when it is worth trying `take` again. */
  readonly sleepers: Sleepers;

  constructor(
    private readonly base: Foundation,
    threads: Threads,
    private readonly mailbox: Mailbox,
  ) {
    this.sleepers = new Sleepers(base.clock);
    mailbox.changed.on(({ became, message }) => {
      if (became === "stored") this.sleepers.wake(message.recipient);
    });
    threads.changed.on(({ thread }) => {
      if (thread.state !== "active") this.sleepers.wake(thread.name);
    });
  }

  /** Undefined when nothing is waiting, or another reader has it. */
  take(thread: string, only?: Delivery, limit: number = MESSAGES_PER_HANDOVER): Taken | undefined {
    if (this.handingOver.has(thread)) return undefined;
    const messages = this.mailbox.waitingFor(thread, limit, only);
    if (messages.length === 0) return undefined;
    this.handingOver.add(thread);
    let open = true;
    const end = (): void => {
      if (!open) return;
      open = false;
      cancelTimeout();
      this.handingOver.delete(thread);
      this.sleepers.wake(thread);
    };
    const cancelTimeout = this.base.clock.after(HANDOVER_TIMEOUT_MS, end);
    const written = async (count?: number): Promise<void> => {
      for (const message of messages.slice(0, count)) this.mailbox.advance(message, "delivered");
      end();
      await this.base.store.durable();
    };
    return { messages, pending: true, written, abandoned: end };
  }
}
