import type { Holding } from "../../packages/base/core/claims/records.ts";
import { SECOND } from "../../packages/base/core/duration.ts";
import type { Holders } from "../../packages/base/system/holders.ts";
import type { Services } from "../services.ts";

interface Listed {
  file: string;
  keys: Set<string>;
  until: number;
}

const RELAY = "relay";
const ANYBODY = { thread: "*", conversation: undefined, until: Number.MAX_SAFE_INTEGER };

/** Keeps `holders` up to date. A file is written before its claim is stored, and goes after its end is. */
export function listHolders(
  { claims, conversations, link, store }: Services,
  holders: Holders,
): void {
  const isListed = ({ key }: Holding): boolean => key.startsWith(`${holders.kind}:`);
  const byOwner = new Map<string, Listed>();
  const add = ({ owner, key, token, expiresAt }: Holding): void => {
    const listed = byOwner.get(owner) ?? { file: String(token), keys: new Set(), until: 0 };
    byOwner.set(owner, listed);
    listed.keys.add(key);
    if (expiresAt <= listed.until) return;
    // Rounded up, so that a burst of claims is one write.
    listed.until = Math.ceil(expiresAt / SECOND) * SECOND;
    const conversation = conversations.on(owner)?.id;
    holders.write(listed.file, { thread: owner, conversation, until: listed.until });
  };
  const remove = ({ owner, key }: Holding): void => {
    const listed = byOwner.get(owner);
    if (!listed?.keys.delete(key) || listed.keys.size > 0) return;
    byOwner.delete(owner);
    store.afterCommit(() => holders.remove(listed.file));
  };

  const stale = new Set(holders.open().filter((file) => file !== RELAY));
  for (const holding of claims.table.holdings.values()) {
    if (isListed(holding) && !holding.lapsed) add(holding);
  }
  for (const { file } of byOwner.values()) stale.delete(file);
  store.afterCommit(() => {
    for (const file of stale) holders.remove(file);
  });
  claims.changed.on((event) => {
    if (!("holding" in event) || event.type === "wanted") return;
    if (isListed(event.holding)) (event.type === "ended" ? remove : add)(event.holding);
  });

  // With a relay, another machine may take a branch at any time.
  if (holders.kind !== "branch") return;
  const listRelay = (): void =>
    link.config ? holders.write(RELAY, ANYBODY) : holders.remove(RELAY);
  link.changed.on(listRelay);
  listRelay();
}
