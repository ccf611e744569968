import type { ClaimEvent, Force, Holding, Request } from "../packages/base/core/claims/index.ts";
import type { Keys } from "./api/index.ts";
import type { Settings, ThreadNews, Threads } from "./base/index.ts";
import type { LocalClaims } from "./claims/index.ts";
import type { Stream, Streams } from "./events/index.ts";
import type { Link } from "./link/index.ts";
import { type Mailbox, numberOf } from "./messages/index.ts";
import type { PeerList, PeerNews } from "./peers/index.ts";
import type { MirrorNews, SharedView } from "./shared-claims/index.ts";

// Every reader of the stream sees these, a read-only key too. So a payload has only what such a
// reader could list anyway: a setting's name, for one, and never its value.

function held(holding: Holding, shared: boolean, cause?: string, forced?: Force): object {
  const { owner: holder, token, reason, claimedAt: claimed_ms, expiresAt: expires_ms } = holding;
  return { holder, token, reason, claimed_ms, expires_ms, shared, cause, forced };
}

function awaited({ owner, reason }: Request, shared: boolean): object {
  return { waiter: owner, reason, shared };
}

function recordClaim(events: Stream, event: ClaimEvent, shared: boolean): void {
  if ("waiter" in event) {
    const { waiter } = event;
    const cause = event.type === "dequeued" ? event.cause : undefined;
    events.record(`bus.claim.${event.type}`, waiter.key, { ...awaited(waiter, shared), cause });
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

function recordThread(events: Stream, { thread, before }: ThreadNews): void {
  const { name, state, activity, description } = thread;
  const became = state === "active" ? "added" : state;
  const payload = { thread: name, state, activity, joined: description !== null };
  const type = state === before?.state ? "changed" : became;
  events.record(`bus.thread.${type}`, `thread:${name}`, payload);
}

/** The relay sends records, not causes, and may skip a holding that came and went between two pushes. */
function recordMirrored(events: Stream, { change, before }: MirrorNews): void {
  if (change === null) {
    events.record("bus.relay.synced", null, {});
  } else if (change.table === "waiter") {
    const waiter = change.value ?? before;
    const type = change.value ? "queued" : "dequeued";
    if (waiter) events.record(`bus.claim.${type}`, waiter.key, awaited(waiter, true));
  } else {
    const was = before && "token" in before && !before.lapsed ? before : undefined;
    const is = change.value?.lapsed ? null : change.value;
    if (was && was.token !== is?.token) {
      const cause = change.value?.lapsed ? "expired" : "unknown";
      events.record("bus.claim.ended", was.key, held(was, true, cause));
    }
    if (!is) return;
    const type = is.token === was?.token ? "renewed" : is.ticket === 0 ? "acquired" : "granted";
    events.record(`bus.claim.${type}`, is.key, held(is, true));
  }
}

function recordPeer(events: Stream, news: PeerNews): void {
  if (!news?.peer && !news?.before) return;
  const { address, peer, before } = news;
  const type = peer ? (before ? "changed" : "joined") : "left";
  const payload = { peer: address, description: peer?.description, activity: peer?.activity };
  events.record(`bus.peer.${type}`, null, payload);
}

interface Sources {
  streams: Streams;
  settings: Settings;
  threads: Threads;
  mailbox: Mailbox;
  link: Link;
  claims: LocalClaims;
  shared: SharedView;
  peers: PeerList;
  keys: Keys;
}

/** Writes each change as an event. It hears of each first, so that a cause precedes its effects. */
export function recordChanges(sources: Sources): void {
  const { claims, shared, mailbox, threads, link, peers, keys, settings } = sources;
  const { events, deadLetters } = sources.streams;
  claims.changed.first((event) => recordClaim(events, event, false));
  shared.own.changed.first((event) => recordClaim(events, event, true));
  mailbox.changed.first(({ became, message }) => {
    const { kind, sender: from, recipient: to } = message;
    const payload = { seq: numberOf(message), kind, from, to };
    events.record(`bus.message.${became}`, message.ref_key, payload);
    if (became === "failed") deadLetters.addMessage(message.id);
  });
  threads.changed.first((news) => recordThread(events, news));
  shared.mirror.changed.first((news) => recordMirrored(events, news));
  peers.changed.first((news) => recordPeer(events, news));
  link.changed.first((state) => events.record(`bus.relay.${state}`, null, {}));
  keys.changed.first((became) => events.record(`bus.key.${became}`, null, {}));
  settings.changed.first((key) => events.record("bus.setting.changed", null, { key }));
}
