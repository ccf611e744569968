import {
  type ClaimEvent,
  isTold,
  noticeFor,
  subjectOf,
  wantedId,
} from "../../packages/base/core/claims/index.ts";
import { BUS_SENDER, isRemote, threadOf } from "../../packages/base/core/index.ts";
import type { CallBasics } from "../base/index.ts";
import type { Mailbox } from "../messages/index.ts";
import type { ClaimNeeds } from "./naming.ts";

/** Writes to a thread what became of its claim or wait, if that is news to it. */
export function tellOwner(
  { threads, mailbox, scopeRule }: ClaimNeeds & CallBasics & { mailbox: Mailbox },
  event: ClaimEvent,
  shared: boolean,
): void {
  if (!isTold(event)) return;
  const subject = subjectOf(event);
  // A local claim's owner is of another server until a project that 0.1.0 shared has moved.
  // The board tells it through the relay.
  if (!shared && isRemote(subject.owner)) return;
  const recipient = threadOf(subject.owner);
  const program = threads.programOf(recipient);
  const notice = noticeFor(event, shared, program, scopeRule.isShared(subject));
  if (!notice) return;
  const about = { ...notice, refKey: subject.key };
  if (event.type !== "wanted") return mailbox.notify(recipient, about);

  // The relay may send an event twice. A repeat of any other event is recognised by its record,
  // which has changed already. `wanted` changes none here, so its notice gets an id.
  const { holding, by, queued } = event;
  const uid = shared ? wantedId({ token: holding.token, claimant: by.owner, queued }) : undefined;
  if (uid && mailbox.withUid(uid, BUS_SENDER).length > 0) return;
  if (uid && mailbox.stateWhenDeleted(uid, BUS_SENDER, recipient)) return;
  mailbox.notify(recipient, { ...about, uid, replyTo: by.owner });
}
