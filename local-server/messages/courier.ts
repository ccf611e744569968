import { LIMITS, messageOf } from "../../packages/base/core/index.ts";
import type { Delivery } from "../../packages/base/core/messages/index.ts";
import type { Cancel } from "../../packages/base/system/index.ts";
import type { Foundation, Host, Threads } from "../base/index.ts";
import type { Inbox } from "./inbox.ts";
import type { Mailbox } from "./mailbox.ts";
import { type Message, textOf } from "./rows.ts";

const MESSAGES_PER_WAKE = 100;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 30_000;
/** How long a sender waits to hear how its message went. After that it is `queued`. */
const RECEIPT_WAIT_MS = 2_000;

type FirstTry = "sent" | "queued";

/** The deliveries to one thread, from its first waiting message until none is left. */
interface Round {
  running?: Promise<void> | undefined;
  /** Whether something has arrived since this round last looked. */
  hasNews: boolean;
  retryMs: number;
  cancelRetry?: Cancel;
  /** By message id, what answers a sender who waits to hear how it went. */
  receipts: Map<number, (receipt: FirstTry) => void>;
}

/** Pushes waiting messages to the threads of a host, and tries until each is taken. */
export class Courier {
  private readonly rounds = new Map<string, Round>();
  private closed = false;

  constructor(
    private readonly base: Foundation,
    private readonly host: Host,
    private readonly threads: Threads,
    private readonly mailbox: Mailbox,
    private readonly inbox: Inbox,
  ) {
    mailbox.changed.on(({ became, message }) => {
      if (became === "stored") this.wake(message.recipient);
    });
    threads.changed.on(({ thread, before }) => {
      if (!before?.hosted || before.state !== "active") this.wake(thread.name);
    });
  }

  start(): void {
    for (const thread of this.mailbox.awaitedRecipients()) this.wake(thread);
  }

  /** Tries now to deliver what is waiting for `thread`. */
  wake(thread: string): void {
    if (this.closed || !this.threads.get(thread)?.hosted) return;
    const round: Round = this.rounds.get(thread) ?? {
      hasNews: false,
      retryMs: FIRST_RETRY_MS,
      receipts: new Map(),
    };
    this.rounds.set(thread, round);
    round.hasNews = true;
    round.cancelRetry?.();
    round.running ??= this.run(thread, round);
  }

  /** How the first try at a message that was just stored went. One that is not pushed is `sent`. */
  async firstTry({ id, xn, recipient }: Message): Promise<FirstTry> {
    const thread = this.threads.get(recipient);
    if (xn !== null || thread?.state !== "active" || !thread.hosted) return "sent";
    const round = this.rounds.get(recipient);
    if (!round?.running) return "queued";
    return new Promise((resolve) => {
      const answer = (receipt: FirstTry): void => {
        cancel();
        round.receipts.delete(id);
        resolve(receipt);
      };
      const cancel = this.base.clock.after(RECEIPT_WAIT_MS, () => answer("queued"));
      round.receipts.set(id, answer);
    });
  }

  /** Starts no more deliveries. Resolves when those under way are recorded, so none is repeated. */
  async finish(): Promise<void> {
    this.close();
    await Promise.all([...this.rounds.values()].map(({ running }) => running));
  }

  close(): void {
    this.closed = true;
    for (const round of this.rounds.values()) round.cancelRetry?.();
  }

  private async run(thread: string, round: Round): Promise<void> {
    let finished = false;
    while (round.hasNews && !this.closed) {
      round.hasNews = false;
      try {
        await this.base.store.durable();
        const immDone = await this.deliver(thread, "imm", round);
        finished = (await this.deliver(thread, "que", round)) && immDone;
      } catch (error) {
        finished = false;
        const why = messageOf(error);
        this.base.log.warn({ thread, why }, "delivery failed, and will be tried again");
      }
    }
    round.running = undefined;
    for (const answer of round.receipts.values()) answer("queued");
    if (finished || this.closed) return void this.rounds.delete(thread);
    round.cancelRetry = this.base.clock.after(round.retryMs, () => this.wake(thread));
    round.retryMs = Math.min(2 * round.retryMs, LAST_RETRY_MS);
  }

  /** A crossed message's row in `log` says why it still waits. */
  private countFailure(messages: Message[], error: unknown): void {
    const sql = "UPDATE messages SET attempts = attempts + 1, last_error = ? WHERE id = ?";
    const why = messageOf(error).slice(0, LIMITS.reasonChars);
    for (const { id, xn } of messages) {
      if (xn !== null && !this.closed) this.base.store.run(sql, why, id);
    }
  }

  /** Returns whether nothing of this class is left waiting. */
  private async deliver(thread: string, delivery: Delivery, round: Round): Promise<boolean> {
    while (!this.closed) {
      if (!this.threads.isActive(thread)) return true;
      const taken = this.inbox.take(thread, delivery, MESSAGES_PER_WAKE);
      if (!taken) return !this.inbox.handingOver.has(thread);
      try {
        await this.base.store.durable();
        const messages = taken.messages.map((message) => ({
          from: message.sender,
          text: textOf(message, this.host.program),
          storedAt: message.created_at,
        }));
        const outcome = await this.host.deliver(thread, delivery, messages).catch((error) => {
          this.countFailure(taken.messages, error);
          throw error;
        });
        if (outcome === "gone") await this.threads.refresh(thread);
        if (outcome === "gone" || outcome === "later") return !this.threads.isActive(thread);
        await taken.written();
        round.retryMs = FIRST_RETRY_MS;
        for (const { id } of taken.messages) round.receipts.get(id)?.(outcome);
      } finally {
        taken.abandoned();
      }
    }
    return false;
  }
}
