import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { MINUTE, SECOND } from "../../packages/base/core/duration.ts";
import { messageOf } from "../../packages/base/core/errors.ts";
import { Sleepers } from "../../packages/base/system/sleepers.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Threads } from "../base/threads.ts";
import type { Mailbox } from "../messages/mailbox.ts";
import { WAITING } from "../messages/schema.ts";
import { Attention, MOST_COUNTED, type Prompting, type Waiting } from "./attention.ts";
import {
  type Conversation,
  type ConversationKey,
  type Conversations,
  keyOf,
} from "./conversations.ts";

/** A waiter is started beside the hook that begins its conversation, and may come first. */
const BEGIN_WITHIN_MS = MINUTE;
const QUEUE_TIMEOUT_MS = 30 * SECOND;
/** Claude Code ignores a Stop hook that has prolonged one turn eight times. */
const PROLONGINGS = 5;

/** Who is told of mail: a conversation, or whoever calls with a key. */
export type Reader = Pick<Conversation, "id" | "process" | "thread">;

interface Listener {
  attention: Attention;
  prolonged: number;
}

/** Gets an agent to fetch its mail: during a turn, at its end, or by starting one. */
export class Wakes {
  private readonly listeners = new Map<string, Listener>();
  private readonly waiters = new Map<string, AbortController>();
  private readonly closing = new AbortController();
  private readonly queueing = new Set<string>();
  private readonly sleepers: Sleepers;

  constructor(
    private readonly base: Foundation,
    private readonly threads: Threads,
    private readonly conversations: Conversations,
    mailbox: Mailbox,
  ) {
    this.sleepers = new Sleepers(base.clock);
    const stir = (thread: string): void => {
      const conversation = conversations.on(thread);
      if (conversation) this.sleepers.wake(keyOf(conversation));
    };
    mailbox.changed.on(({ became, message }) => became === "stored" && stir(message.recipient));
    threads.changed.on(({ thread }) => stir(thread.name));
    conversations.changed.on((conversation) => this.follow(conversation));
    for (const conversation of conversations.open()) this.follow(conversation);
  }

  waitingFor({ thread }: Reader): Waiting[] {
    const sql = `SELECT sender, count(*) AS count, max(id) AS newest,
        max(iif(delivery = 'imm', id, 0)) AS newestImm
      FROM (SELECT id, sender, delivery FROM messages INDEXED BY messages_waiting
        WHERE recipient = ? AND ${WAITING} ORDER BY id DESC LIMIT ?)
      GROUP BY sender`;
    return this.base.store.all<Waiting>(sql, thread, MOST_COUNTED);
  }

  steer(reader: Reader): Prompting | undefined {
    return this.listener(reader).attention.steer(this.waitingFor(reader));
  }

  /** What keeps a turn from ending, if anything. */
  prolong(reader: Reader): Prompting | undefined {
    const listener = this.listener(reader);
    const prompting =
      listener.prolonged < PROLONGINGS
        ? listener.attention.wake(this.waitingFor(reader), this.base.clock.steady())
        : undefined;
    listener.prolonged = prompting ? listener.prolonged + 1 : 0;
    return prompting;
  }

  /** Resolves when a conversation is idle and has news. A later call for it ends this one. */
  async wait(key: ConversationKey, cancelled?: AbortSignal): Promise<Prompting | undefined> {
    const id = keyOf(key);
    const { clock, store } = this.base;
    const waiter = new AbortController();
    this.waiters.get(id)?.abort();
    this.waiters.set(id, waiter);
    const signal = AbortSignal.any([waiter.signal, cancelled ?? []].flat());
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
        const { attention } = this.listener(conversation);
        const now = clock.steady();
        const prompting = attention.wake(waiting, now);
        if (prompting) return prompting;
        await this.sleepers.sleep(id, Math.min(attention.wakeInMs(waiting, now), MINUTE), signal);
      }
    } finally {
      if (this.waiters.get(id) === waiter) this.waiters.delete(id);
    }
  }

  close(): void {
    this.closing.abort();
    for (const waiter of this.waiters.values()) waiter.abort();
  }

  private listener(reader: Reader): Listener {
    const id = keyOf(reader);
    const listener = this.listeners.get(id) ?? { attention: new Attention(), prolonged: 0 };
    this.listeners.set(id, listener);
    return listener;
  }

  private follow(conversation: Conversation): void {
    const { program, state } = conversation;
    const id = keyOf(conversation);
    // A new thread, or a new context, has been told nothing.
    this.listeners.delete(id);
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
      const prompting = await this.wait(key, signal);
      const conversation = this.conversations.get(key);
      if (!prompting || !conversation) return;
      const args = ["queue", "--thread", key.id, "--message", prompting.notice];
      const options = { env: conversation.env, cwd: "/", timeout: QUEUE_TIMEOUT_MS, signal };
      try {
        await promisify(execFile)(conversation.process?.executable ?? "codex", args, options);
        prompting.told();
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
