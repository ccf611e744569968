import type { ClaimEvent, Force, Holding, Waiter } from "../packages/base/core/claims/index.ts";
import type { MessageState } from "../packages/base/protocol/index.ts";
import type { ThreadNews } from "./base/index.ts";
import type { Stream } from "./events/index.ts";
import { type Message, numberOf } from "./messages/index.ts";
import type { PeerNews } from "./peers/index.ts";
import type { MirrorNews } from "./shared-claims/index.ts";

// The events that changes are recorded as. Every reader of the stream sees them, a read-only key too.
// So a payload has only what such a reader could list anyway: a setting's name, and never its value.

function held(holding: Holding, shared: boolean, cause?: string, forced?: Force): object {
  const { owner: holder, token, reason, claimedAt: claimed_ms, expiresAt: expires_ms } = holding;
  const { extent } = holding;
  return { holder, token, reason, claimed_ms, expires_ms, shared, extent, cause, forced };
}

function awaited(
  { owner, reason, joinedAt, extent }: Waiter,
  shared: boolean,
  cause?: string,
): object {
  return { waiter: owner, reason, joined_ms: joinedAt, shared, extent, cause };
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
  const { name, state, activity, capabilities, description } = thread;
  const became = state === "active" ? "added" : state;
  const payload = { thread: name, state, activity, capabilities, joined: description !== null };
  const type = state === before?.state ? "changed" : became;
  events.record(`bus.thread.${type}`, `thread:${name}`, payload);
}

/** The relay sends records, not causes, and may skip a holding that came and went between two pushes. */
export function recordMirrored(events: Stream, { change, before }: MirrorNews): void {
  if (change === null) {
    events.record("bus.relay.synced", null, {});
  } else if (change.table === "waiter") {
    const waiter = change.value ?? (before && "joinedAt" in before ? before : undefined);
    const type = change.value ? "queued" : "dequeued";
    if (waiter) events.record(`bus.claim.${type}`, waiter.key, awaited(waiter, true));
  } else {
    const was = before && "token" in before ? before : undefined;
    const is = change.value;
    if (was && was.token !== is?.token) {
      events.record("bus.claim.ended", was.key, held(was, true, "unknown"));
    }
    if (!is) return;
    const type = is.token === was?.token ? "renewed" : is.ticket === 0 ? "acquired" : "granted";
    events.record(`bus.claim.${type}`, is.key, held(is, true));
  }
}

export function recordPeer(events: Stream, news: PeerNews): void {
  if (!news?.peer && !news?.before) return;
  const { address, peer, before } = news;
  const type = peer ? (before ? "changed" : "joined") : "left";
  const { description, activity, capabilities } = peer ?? {};
  const payload = { peer: address, description, activity, capabilities };
  events.record(`bus.peer.${type}`, null, payload);
}
