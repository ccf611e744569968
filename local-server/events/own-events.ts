import type { Request } from "../../packages/base/core/claims/records.ts";
import type { Changes, ClaimNews, MirrorNews, ThreadNews } from "../base/foundation.ts";
import { numberOf } from "../messages/rows.ts";
import { typesUnder } from "./line.ts";
import { packHolding } from "./packing.ts";
import type { Stream } from "./stream.ts";

// Every reader of the stream sees these, a read-only key too. So a payload has only what such a
// reader could list anyway: a setting's name, for one, and never its value.

const claimType = typesUnder("bus.claim");

function awaited({ owner, reason }: Request, shared: boolean): object {
  return { waiter: owner, reason, shared };
}

function recordClaim(events: Stream, { event, shared }: ClaimNews): void {
  if ("waiter" in event) {
    const { waiter } = event;
    const cause = event.type === "dequeued" ? event.cause : undefined;
    events.record(claimType(event.type), waiter.key, { ...awaited(waiter, shared), cause });
    return;
  }
  const { key, owner: holder, token } = event.holding;
  if (event.type === "ended") {
    const { cause, forced } = event;
    events.record("bus.claim.ended", key, packHolding(event.holding, shared, cause, forced));
  } else if (event.type === "wanted") {
    events.record("bus.claim.wanted", key, { holder, token, by: event.by.owner, shared });
  } else events.record(claimType(event.type), key, packHolding(event.holding, shared));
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
    events.recordHearsay("bus.relay.synced", null, {});
  } else if (change.table === "peer") {
    const { id: peer, value } = change;
    if (!value && !before) return;
    const type = value ? (before ? "changed" : "joined") : "left";
    const payload = { peer, description: value?.description, activity: value?.activity };
    events.recordHearsay(`bus.peer.${type}`, null, payload);
  } else if (change.table === "waiter") {
    const waiter = change.value ?? (before && "key" in before && before);
    const type = change.value ? "queued" : "dequeued";
    if (waiter) events.recordHearsay(claimType(type), waiter.key, awaited(waiter, true));
  } else {
    const was = before && "token" in before && !before.lapsed ? before : undefined;
    const is = change.value?.lapsed ? null : change.value;
    if (was && was.token !== is?.token) {
      const cause = change.value?.lapsed ? "expired" : "unknown";
      events.recordHearsay("bus.claim.ended", was.key, packHolding(was, true, cause));
    }
    if (!is) return;
    const type = is.token === was?.token ? "renewed" : is.ticket === 0 ? "acquired" : "granted";
    events.recordHearsay(claimType(type), is.key, packHolding(is, true));
  }
}

/** Writes each change as an event. */
export function recordChanges(events: Stream, changes: Changes): void {
  changes.claim.on((news) => recordClaim(events, news));
  changes.message.on(({ became, message }) => {
    const { kind, sender: from, recipient: to } = message;
    const payload = { seq: numberOf(message), kind, from, to };
    events.record(`bus.message.${became}`, message.ref_key, payload);
  });
  changes.thread.on((news) => recordThread(events, news));
  changes.mirror.on((news) => recordMirrored(events, news));
  changes.relay.on((state) => events.record(`bus.relay.${state}`, null, {}));
  changes.key.on((became) => events.record(`bus.key.${became}`, null, {}));
  changes.setting.on((key) => events.record("bus.setting.changed", null, { key }));
}
