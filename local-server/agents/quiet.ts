import { Multimap } from "../../packages/base/core/index.ts";
import { Alarm, ignore } from "../../packages/base/system/index.ts";
import type { Foundation, Threads } from "../base/index.ts";
import type { Collisions, RecentEdits } from "../collisions/index.ts";
import { ownFiles } from "../files/index.ts";
import type { Mailbox } from "../messages/index.ts";
import type { Conversations } from "./conversations.ts";

/** Well inside the time that a model takes to make its next call. */
const EDITS_EVERY_MS = 250;

export interface ThreadEdits {
  thread: string;
  paths: string[];
}

/** What lets the hook after a tool call end without asking this server. */
export interface Gate {
  /** Starts with no conversation listed. */
  open(): void;
  list(id: string, thread: string): void;
  unlist(id: string): void;
  /** The edits that listed conversations have left since the last call. */
  takeEdits(): ThreadEdits[];
}

interface Needs extends Foundation {
  threads: Threads;
  mailbox: Mailbox;
  conversations: Conversations;
  recentEdits: RecentEdits;
  collisions: Collisions;
}

/**
 * The conversations for which the hook after a tool call would change nothing and be told nothing.
 * Any change to its thread takes one off the list, before that change is committed.
 */
export class QuietList {
  private readonly threadOf = new Map<string, string>();
  private readonly idsOf = new Multimap<string, string>();
  private readonly alarm: Alarm;
  private collected: Promise<void> = Promise.resolve();

  constructor(
    private readonly needs: Needs,
    private gate: Gate | undefined,
  ) {
    const { clock, threads, mailbox, conversations, collisions } = needs;
    this.alarm = new Alarm(clock, () => {
      this.collectEdits().catch(ignore);
      if (this.threadOf.size > 0) this.alarm.within(EDITS_EVERY_MS);
    });
    threads.changed.on(({ thread }) => this.disturb(thread.name));
    mailbox.changed.on(({ message }) => this.disturb(message.recipient));
    collisions.found.on((thread) => this.disturb(thread));
    conversations.changed.on(({ id }) => this.remove(id));
  }

  start(): void {
    this.gate?.open();
    if (this.gate) this.alarm.within(0);
  }

  /** Lists a conversation with its thread or, without one, takes it off. */
  set(id: string, thread: string | undefined): void {
    if (!this.gate || this.threadOf.get(id) === thread) return;
    this.remove(id);
    if (thread === undefined) return;
    this.threadOf.set(id, thread);
    this.idsOf.add(thread, id);
    this.gate.list(id, thread);
    this.alarm.within(EDITS_EVERY_MS);
  }

  /** Resolves once every edit that has been left so far is noted. */
  collectEdits(): Promise<void> {
    for (const { thread, paths } of this.gate?.takeEdits() ?? []) {
      const note = (): Promise<void> => this.needs.recentEdits.report(thread, paths, ownFiles());
      this.collected = this.collected.then(note);
    }
    return this.collected;
  }

  close(): void {
    this.alarm.stop();
    for (const id of this.threadOf.keys()) this.remove(id);
    // A call that is still under way must list nothing.
    this.gate = undefined;
  }

  private remove(id: string): void {
    const thread = this.threadOf.get(id);
    if (thread === undefined) return;
    this.gate?.unlist(id);
    this.threadOf.delete(id);
    this.idsOf.delete(thread, id);
  }

  private disturb(thread: string): void {
    for (const id of this.idsOf.get(thread)) this.remove(id);
  }
}
