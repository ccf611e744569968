import {
  type ClaimEvent,
  isTold,
  noticeFor,
  subjectOf,
  wantedId,
} from "../../packages/base/core/claims/index.ts";
import { BUS_SENDER, isRemote, threadOf } from "../../packages/base/core/index.ts";
import type { Threads } from "../base/index.ts";
import type { ScopeRule } from "../claims/index.ts";
import type { Mailbox } from "../messages/index.ts";

interface Needs {
  threads: Threads;
  mailbox: Mailbox;
  scopeRule?: ScopeRule;
}

/** Writes to a thread what became of its claim or wait, if that is news to it. */
export function tellOwner(
  { threads, mailbox, scopeRule }: Needs,
  event: ClaimEvent,
  shared: boolean,
): void {
  if (!isTold(event)) return;
  const subject = subjectOf(event);
  // A local claim's owner is of another server when it leases a task. The board tells it.
  if (!shared && isRemote(subject.owner)) return;
  const recipient = threadOf(subject.owner);
  const program = threads.programOf(recipient);
  const notice = noticeFor(event, shared, program, scopeRule?.isShared(subject));
  if (!notice || !threads.isActive(recipient)) return;
  // The relay may send an event twice. A repeat of any other event is recognised by its record,
  // which has changed already. `wanted` changes none here, so its notice gets an id.
  const uid =
    shared && event.type === "wanted"
      ? wantedId({ token: event.holding.token, claimant: event.by.owner, queued: event.queued })
      : undefined;
  if (uid !== undefined && mailbox.withUid(uid, BUS_SENDER).length > 0) return;
  if (uid !== undefined && mailbox.stateWhenDeleted(uid, BUS_SENDER, recipient)) return;
  mailbox.add({
    ...notice,
    sender: BUS_SENDER,
    recipient,
    ref: null,
    refKey: subject.key,
    body: null,
    ackOf: null,
    uid,
    replyTo: event.type === "wanted" ? event.by.owner : undefined,
  });
}
