import { isTaskWait } from "../../../packages/base/core/claims/index.ts";
import { isHoldThread, threadOf } from "../../../packages/base/core/index.ts";
import type { Mail, PublicChange } from "../../../packages/base/protocol/index.ts";
import { Alarm, ignore } from "../../../packages/base/system/index.ts";
import type { Foundation, ThreadNews, Threads } from "../../base/index.ts";
import { evictionOf } from "../../claims/index.ts";
import type { Connection, Link, LinkFeature } from "../../link/index.ts";
import type { Membership } from "../../peers/index.ts";
import type { SharedView } from "../../shared-claims/index.ts";
import type { Board } from "../board.ts";

interface WorkersNeeds extends Foundation {
  threads: Threads;
  link: Link;
  shared: SharedView;
  membership: Membership;
  board: Board;
}

/** Keeps shared boards up to date on this server's threads: who has gone, and what a waiter can do. */
export class SharedWorkers implements LinkFeature {
  /** While the relay has no board, a thread's end is no news to it. */
  private hasBoards = false;
  private readonly alarm: Alarm;

  constructor(private readonly parts: WorkersNeeds) {
    this.alarm = new Alarm(parts.clock, () => this.freeAssignments());
    parts.threads.changed.on((news) => this.follow(news));
    // A thread may have gone while its project was on the way.
    parts.board.moved.on(() => this.alarm.within(0));
  }

  onMail(mail: Mail): void {
    if (mail.type !== "task") return;
    const { threads, board } = this.parts;
    board.notices.deliver(mail.notice);
    // It may have been assigned a task just as it went.
    if (!threads.isAtWork(threadOf(mail.notice.to))) this.alarm.within(0);
  }

  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    this.hasBoards = atRelay.some(({ table }) => table === "head");
    this.freeAssignments(connection);
    for (const owner of this.parts.shared.own.table.waitersByOwner.keys()) {
      this.redeclare(threadOf(owner), connection);
    }
  }

  onChange({ table }: PublicChange): void {
    this.hasBoards ||= table === "head";
  }

  close(): void {
    this.alarm.stop();
  }

  private follow({ thread, before }: ThreadNews): void {
    const { name, state, activity, capabilities } = thread;
    if (capabilities !== before?.capabilities) this.redeclare(name);
    const hasGone = state !== "active" || activity === "gone";
    if (hasGone && !isHoldThread(name)) this.alarm.within(0);
  }

  private redeclare(thread: string, connection: Connection | undefined = this.parts.link.up): void {
    const { threads, shared } = this.parts;
    if (!shared.own.table.of(shared.addressOf(thread)).some(isTaskWait)) return;
    const capabilities = threads.get(thread)?.capabilities ?? [];
    connection?.request({ op: "redeclare", thread, capabilities }).catch(ignore);
  }

  /** The relay says who has assignments, so that no departure needs to be remembered. */
  private freeAssignments(connection: Connection | undefined = this.parts.link.up): void {
    const { threads, shared, membership } = this.parts;
    if (!this.hasBoards) return;
    connection
      ?.request({ op: "assignees" }, (reply) => {
        for (const name of reply?.threads ?? []) {
          // Somebody who claims in the name of an agent that has exited must keep those claims.
          if (threads.isAtWork(name) || shared.involves(name)) continue;
          const thread = threads.get(name);
          const cause = thread ? (evictionOf(thread) ?? "exited") : "thread-deleted";
          membership.depart(name, cause).catch(ignore);
        }
      })
      .catch(ignore);
  }
}
