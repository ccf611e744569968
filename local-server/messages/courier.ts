import { messageOf } from "../../packages/core/errors.ts";
import type { Delivery } from "../../packages/core/messages/kinds.ts";
import type { Cancel } from "../../packages/system/clock.ts";
import type { Foundation } from "../changes.ts";
import type { Host } from "../host.ts";
import type { Threads } from "../threads.ts";
import type { Inbox } from "./inbox.ts";
import type { Mailbox } from "./mailbox.ts";
import { type Message, textOf } from "./rows.ts";

const MESSAGES_PER_WAKE = 100;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 30_000;
/** How long a sender waits to hear how its message went. After that it is `queued`. */
const RECEIPT_WAIT_MS = 2_000;

interface Round {
  running: boolean;
  /** Something arrived since this round last looked. */
  stale: boolean;
  retryMs: number;
  cancelRetry?: Cancel;
}

/** Pushes waiting messages to the threads of a host, and tries until each is taken. */
export class Courier {
  private readonly rounds = new Map<string, Round>();
  private readonly curious = new Map<number, (outcome: "sent" | "queued") => void>();
  private closed = false;
  private readonly base: Foundation;
  private readonly host: Host;
  private readonly threads: Threads;
  private readonly inbox: Inbox;

  constructor(base: Foundation, host: Host, threads: Threads, mailbox: Mailbox, inbox: Inbox) {
    this.base = base;
    this.host = host;
    this.threads = threads;
    this.inbox = inbox;
    base.changes.on((change) => {
      if (change.type === "message" && change.became === "stored")
        this.wake(change.message.recipient);
      if (change.type === "thread" && !change.before?.hosted) this.wake(change.thread.name);
    });
    for (const thread of mailbox.awaitedRecipients()) this.wake(thread);
  }

  /** Tries now to deliver what is waiting for `thread`. */
  wake(thread: string): void {
    if (this.closed || !this.threads.get(thread)?.hosted) return;
    const round = this.rounds.get(thread) ?? {
      running: false,
      stale: false,
      retryMs: FIRST_RETRY_MS,
    };
    this.rounds.set(thread, round);
    round.stale = true;
    if (round.running) return;
    round.running = true;
    round.cancelRetry?.();
    void this.run(thread, round);
  }

  /** How the first try at a message that was just stored went. */
  firstTry({ id }: Message): Promise<"sent" | "queued"> {
    return new Promise((resolve) => {
      const cancel = this.base.clock.after(RECEIPT_WAIT_MS, () => this.curious.get(id)?.("queued"));
      this.curious.set(id, (outcome) => {
        cancel();
        this.curious.delete(id);
        resolve(outcome);
      });
    });
  }

  close(): void {
    this.closed = true;
    for (const round of this.rounds.values()) round.cancelRetry?.();
    for (const answer of this.curious.values()) answer("queued");
  }

  private async run(thread: string, round: Round): Promise<void> {
    let finished = false;
    while (round.stale && !this.closed) {
      round.stale = false;
      try {
        await this.base.store.durable();
        const steered = await this.deliver(thread, "imm");
        finished = (await this.deliver(thread, "que")) && steered;
      } catch (error) {
        finished = false;
        this.base.log.warn(
          { thread, why: messageOf(error) },
          "delivery failed, and will be tried again",
        );
      }
    }
    round.running = false;
    if (finished || this.closed) return void this.rounds.delete(thread);
    round.cancelRetry = this.base.clock.after(round.retryMs, () => this.wake(thread));
    round.retryMs = Math.min(2 * round.retryMs, LAST_RETRY_MS);
  }

  /** Returns whether nothing of this class is left waiting. */
  private async deliver(thread: string, delivery: Delivery): Promise<boolean> {
    while (!this.closed) {
      const taken = this.inbox.take(thread, delivery, MESSAGES_PER_WAKE);
      if (!taken) return !this.inbox.isLent(thread);
      let outcome: Awaited<ReturnType<Host["deliver"]>> = "later";
      try {
        await this.base.store.durable();
        const parcels = taken.messages.map((m) => ({
          from: m.sender,
          text: textOf(m, this.host.program),
        }));
        outcome = await this.host.deliver(thread, delivery, parcels);
        if (outcome === "gone") await this.threads.refresh(thread);
        if (outcome === "gone" || outcome === "later") return !this.threads.isActive(thread);
        await taken.written();
      } finally {
        taken.abandoned();
        for (const { id } of taken.messages)
          this.curious.get(id)?.(outcome === "sent" ? "sent" : "queued");
      }
    }
    return false;
  }
}
