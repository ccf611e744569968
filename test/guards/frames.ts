import { CAPABILITIES, type Item } from "../../packages/base/protocol/link.ts";
import type { LinkRequest } from "../../packages/base/protocol/link-requests.ts";
import { LINK_PROTOCOL } from "../../packages/base/protocol/versions.ts";

// What a local server would send, for tests that speak to a relay themselves.

export const hello = (token: unknown, more = {}) => ({
  protocol: LINK_PROTOCOL,
  capabilities: Object.keys(CAPABILITIES),
  token,
  home: "home",
  seen: { store: null, batch: 0, token: 0, number: 0 },
  ...more,
});

export const PING: LinkRequest = { op: "ping" };

export const join = (thread: string): LinkRequest => ({
  op: "join",
  thread,
  description: "works",
  activity: null,
});

export const claim = (thread: string, key: string, more = {}): LinkRequest => ({
  ...{ op: "claim", thread, key, spelled: key, reason: "work", ttlMs: 600_000, maxWaitMs: null },
  ...more,
});

export const ANY_KEY = "k".repeat(43);

/** The relay takes this for sealed, as it reads no content. No server can open it. */
export const packed = (uid: string, more = {}) => ({
  uid,
  content: JSON.stringify({ body: "text", ...more }),
  envelope: { kind: "note", ref: null, key: ANY_KEY, seals: [] },
});

export const times = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));

export const isAnswer = ({ type }: Item) => type === "reply" || type === "refusal";
