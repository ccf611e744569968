import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { MINUTE, messageOf, SECOND } from "../../packages/base/core/index.ts";
import { Sleepers } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import { type Mailbox, WAITING } from "../messages/index.ts";
import type { Conversation, ConversationKey, Conversations } from "./conversations.ts";
import { MOST_COUNTED, Pacer, type PendingNotice, type WaitingMail } from "./pacer.ts";

/** The hook that waits starts together with the one that begins the conversation, and may be first. */
const BEGIN_WITHIN_MS = MINUTE;
const QUEUE_TIMEOUT_MS = 30 * SECOND;

/** Who is told of mail: a conversation, or whoever calls with a key. */
export type MailReader = Pick<Conversation, "id" | "pid" | "thread">;

const keyOf = ({ id, pid }: ConversationKey): string => `${id} ${pid}`;

/** Gets an agent to fetch its mail: during a turn, at its end, or by starting one. */
export class Notifier {
  private readonly pacers = new Map<string, Pacer>();
  /** Each ends the open `wait` of a conversation. */
  private readonly waits = new Map<string, AbortController>();
  private readonly closing = new AbortController();
  /** The conversations of Codex that `queueWakes` is running for. */
  private readonly queueing = new Set<string>();
  private readonly sleepers: Sleepers;

  constructor(
    private readonly base: Foundation,
    private readonly threads: Threads,
    private readonly conversations: Conversations,
    mailbox: Mailbox,
  ) {
    this.sleepers = new Sleepers(base.clock);
    const recheck = (thread: string): void => {
      const conversation = conversations.on(thread);
      if (conversation) this.sleepers.wake(keyOf(conversation));
    };
    mailbox.changed.on(({ became, message }) => became === "stored" && recheck(message.recipient));
    threads.changed.on(({ thread }) => recheck(thread.name));
    conversations.changed.on((conversation) => this.follow(conversation));
  }

  start(): void {
    for (const conversation of this.conversations.open()) this.follow(conversation);
  }

  waitingFor({ thread }: MailReader): WaitingMail[] {
    const sql = `SELECT sender, count(*) AS count, max(id) AS newest,
        max(iif(delivery = 'imm', id, 0)) AS newestImm
      FROM (SELECT id, sender, delivery FROM messages INDEXED BY messages_waiting
        WHERE recipient = ? AND ${WAITING} ORDER BY id DESC LIMIT ?)
      GROUP BY sender`;
    return this.base.store.all<WaitingMail>(sql, thread, MOST_COUNTED);
  }

  pacerOf(reader: MailReader): Pacer {
    const pacer = this.pacers.get(keyOf(reader)) ?? new Pacer();
    this.pacers.set(keyOf(reader), pacer);
    return pacer;
  }

  /** Resolves when a conversation is idle and has news. A later call for it ends this one. */
  async wait(key: ConversationKey, cancelled: AbortSignal): Promise<PendingNotice | undefined> {
    const id = keyOf(key);
    const { clock, store } = this.base;
    const wait = new AbortController();
    this.waits.get(id)?.abort();
    this.waits.set(id, wait);
    const signal = AbortSignal.any([wait.signal, cancelled]);
    try {
      if (this.conversations.get(key)?.state !== "live") {
        await this.sleepers.sleep(id, BEGIN_WITHIN_MS, signal);
      }
      for (;;) {
        // Nobody is woken for a message that a failed write may yet take back.
        await store.durable();
        const conversation = this.conversations.get(key);
        if (signal.aborted || conversation?.state !== "live") return undefined;
        const isIdle = this.threads.get(conversation.thread)?.activity === "idle";
        const waiting = isIdle ? this.waitingFor(conversation) : [];
        const [pacer, now] = [this.pacerOf(conversation), clock.steady()];
        const pending = pacer.wake(waiting, now);
        if (pending) return pending;
        await this.sleepers.sleep(id, Math.min(pacer.wakeInMs(waiting, now), MINUTE), signal);
      }
    } finally {
      if (this.waits.get(id) === wait) this.waits.delete(id);
    }
  }

  close(): void {
    this.closing.abort();
    for (const wait of this.waits.values()) wait.abort();
  }

  private follow(conversation: Conversation): void {
    const { program, state } = conversation;
    const id = keyOf(conversation);
    // A new thread, or a new context, has been told nothing.
    this.pacers.delete(id);
    this.sleepers.wake(id);
    if (program !== "codex" || state !== "live" || this.queueing.has(id)) return;
    this.queueing.add(id);
    this.queueWakes(conversation)
      .catch((error: unknown) => this.closing.signal.aborted || this.base.store.fail(error))
      .finally(() => this.queueing.delete(id));
  }

  /** No hook of Codex can start a turn, so this server does, with `codex queue`. */
  private async queueWakes(key: ConversationKey): Promise<void> {
    const { signal } = this.closing;
    for (let retryMs = SECOND; ; ) {
      const pending = await this.wait(key, signal);
      const conversation = this.conversations.get(key);
      if (!pending || !conversation) return;
      const args = ["queue", "--thread", key.id, "--message", pending.notice];
      const options = { env: conversation.env, cwd: "/", timeout: QUEUE_TIMEOUT_MS, signal };
      try {
        await promisify(execFile)(conversation.process?.executable ?? "codex", args, options);
        pending.told();
        retryMs = SECOND;
      } catch (error) {
        if (signal.aborted) return;
        const { thread } = conversation;
        this.base.log.warn({ thread, why: messageOf(error) }, "could not wake Codex; trying again");
        await this.sleepers.sleep(keyOf(key), retryMs, signal);
        retryMs = Math.min(2 * retryMs, MINUTE);
      }
    }
  }
}
