import type { ClaimEvent, Force, Holding, Waiter } from "../packages/base/core/claims/index.ts";
import { crossingPart } from "../packages/base/core/resources/index.ts";
import type { ClaimEnd, MessageState } from "../packages/base/protocol/index.ts";
import type { ThreadNews } from "./base/index.ts";
import type { Stream } from "./events/index.ts";
import { type Message, numberOf } from "./messages/index.ts";
import type { PeerNews } from "./peers/index.ts";
import type { MirrorNews } from "./shared-claims/index.ts";

// The events that changes are recorded as. Every reader of the stream sees them, a read-only key too.
// So a payload has only what such a reader could list anyway: a setting's name, and never its value.

function held(holding: Holding, shared: boolean, cause?: string, forced?: Force): object {
  const { owner: holder, token, reason, claimedAt: claimed_ms, expiresAt: expires_ms } = holding;
  const { extent } = crossingPart(holding);
  return { holder, token, reason, claimed_ms, expires_ms, shared, extent, cause, forced };
}

function awaited(waiter: Waiter, shared: boolean, cause?: string): object {
  const { owner, ticket, reason, joinedAt: joined_ms } = waiter;
  const { extent } = crossingPart(waiter);
  return { waiter: owner, ticket, reason, joined_ms, shared, extent, cause };
}

export function recordClaim(events: Stream, event: ClaimEvent, shared: boolean): void {
  if ("waiter" in event) {
    const { waiter } = event;
    const cause = event.type === "dequeued" ? event.cause : undefined;
    events.record(`bus.claim.${event.type}`, waiter.key, awaited(waiter, shared, cause));
    return;
  }
  const { key, owner: holder, token } = event.holding;
  if (event.type === "ended") {
    const { cause, forced } = event;
    events.record("bus.claim.ended", key, held(event.holding, shared, cause, forced));
  } else if (event.type === "wanted") {
    events.record("bus.claim.wanted", key, { holder, token, by: event.by.owner, shared });
  } else events.record(`bus.claim.${event.type}`, key, held(event.holding, shared));
}

export function recordMessage(events: Stream, became: MessageState, message: Message): void {
  const { kind, sender: from, recipient: to, ref_key } = message;
  events.record(`bus.message.${became}`, ref_key, { seq: numberOf(message), kind, from, to });
}

export function recordThread(events: Stream, { thread, before }: ThreadNews): void {
  const { name, state, activity, capabilities, roles, description } = thread;
  const became = state === "active" ? "added" : state;
  const payload = {
    thread: name,
    state,
    activity,
    capabilities,
    roles,
    joined: description !== null,
  };
  const type = state === before?.state ? "changed" : became;
  events.record(`bus.thread.${type}`, `thread:${name}`, payload);
}

/** The relay may skip a holding that came and went between two pushes. The history has it. */
export function recordMirrored(events: Stream, { change, before }: MirrorNews): void {
  if (change === null) return events.record("bus.relay.synced", null, {});
  const endOf = (claim: number): Omit<ClaimEnd, "number"> =>
    change.ends?.find(({ number }) => number === claim) ?? { cause: "released" };
  if (change.table === "waiter") {
    if (change.value)
      events.record("bus.claim.queued", change.value.key, awaited(change.value, true));
    else if (before && "joinedAt" in before) {
      events.record(
        "bus.claim.dequeued",
        before.key,
        awaited(before, true, endOf(before.ticket).cause),
      );
    }
    return;
  }
  const was = before && "token" in before ? before : undefined;
  const is = change.value;
  if (was && was.token !== is?.token) {
    const { cause, forced } = endOf(was.token);
    events.record("bus.claim.ended", was.key, held(was, true, cause, forced));
  }
  if (!is) return;
  const type = is.token === was?.token ? "renewed" : is.ticket === 0 ? "acquired" : "granted";
  events.record(`bus.claim.${type}`, is.key, held(is, true));
}

export function recordPeer(events: Stream, news: PeerNews): void {
  if (!news?.peer && !news?.before) return;
  const { address, peer, before } = news;
  const type = peer ? (before ? "changed" : "joined") : "left";
  const { description, activity, capabilities, roles } = peer ?? {};
  const payload = { peer: address, description, activity, capabilities, roles };
  events.record(`bus.peer.${type}`, null, payload);
}
