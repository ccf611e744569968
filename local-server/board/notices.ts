import {
  type Actor,
  grantNotice,
  isShared,
  keyAs,
  leaseKey,
  messageFor,
  projectAs,
  type TaskNotice,
} from "../../packages/base/core/board/index.ts";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { BUS_SENDER, isRemote, threadOf } from "../../packages/base/core/index.ts";
import type { Mailbox } from "../messages/index.ts";

/** Writes the messages of local and shared boards to this server's threads. */
export class Notices {
  constructor(
    private readonly mailbox: Mailbox,
    /** How a thread of this server writes the names in a project. */
    private readonly readerOf: (project: string, thread: string) => Actor,
  ) {}

  deliver(notice: TaskNotice): void {
    const { mailbox } = this;
    const { to, type, project, at, tasks, schedule } = notice;
    // A local project may still name threads of other servers, from when it was shared.
    if (isRemote(to) !== isShared(project)) return;
    const [thread, [first]] = [threadOf(to), tasks];
    // The relay may send a notice twice.
    const uid = isShared(project)
      ? [to, type, project, at, schedule ?? first?.number, first?.revision].join(" ")
      : undefined;
    if (uid && mailbox.withUid(uid, BUS_SENDER).length > 0) return;
    if (uid && mailbox.stateWhenDeleted(uid, BUS_SENDER, thread)) return;
    const reader = this.readerOf(project, thread);
    const refKey = first ? leaseKey(projectAs(reader, project), first.number) : null;
    mailbox.notify(thread, { ...messageFor(notice, reader), refKey, uid });
  }

  /** For a lease from the wait list, or one that was passed on. */
  tellOfGrant(holding: Holding, project: string, number: number): void {
    const thread = threadOf(holding.owner);
    const reader = this.readerOf(project, thread);
    const key = keyAs(reader, project, number);
    const notice = grantNotice(holding, key, reader.program);
    this.mailbox.notify(thread, { ...notice, refKey: `task:${key}` });
  }
}
