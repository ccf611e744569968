import type { Holding } from "../../packages/base/core/claims/index.ts";
import { SECOND } from "../../packages/base/core/index.ts";
import type { HolderFiles } from "../../packages/base/system/index.ts";
import type { GuardNeeds } from "./guard.ts";

interface Listed {
  file: string;
  keys: Set<string>;
  until: number;
}

const RELAY = "relay";
const ANYBODY = { thread: "*", conversation: undefined, until: Number.MAX_SAFE_INTEGER };

/** A holder's file is written before its claim is committed, and removed after its release is. */
export function keepHolderFiles(
  { claims, conversations, link, store }: GuardNeeds,
  files: HolderFiles,
): void {
  const isListed = ({ key }: Holding): boolean => key.startsWith(`${files.kind}:`);
  const byOwner = new Map<string, Listed>();
  const add = ({ owner, key, token, expiresAt }: Holding): void => {
    const listed = byOwner.get(owner) ?? { file: String(token), keys: new Set(), until: 0 };
    byOwner.set(owner, listed);
    listed.keys.add(key);
    if (expiresAt <= listed.until) return;
    // Rounded up, so that a burst of claims is one write.
    listed.until = Math.ceil(expiresAt / SECOND) * SECOND;
    const conversation = conversations.on(owner)?.id;
    files.write(listed.file, { thread: owner, conversation, until: listed.until });
  };
  const remove = ({ owner, key }: Holding): void => {
    const listed = byOwner.get(owner);
    if (!listed?.keys.delete(key) || listed.keys.size > 0) return;
    byOwner.delete(owner);
    store.afterCommit(() => files.remove(listed.file));
  };

  const stale = new Set(files.open().filter((file) => file !== RELAY));
  for (const holding of claims.table.holdings.values()) {
    if (isListed(holding) && !holding.lapsed) add(holding);
  }
  for (const { file } of byOwner.values()) stale.delete(file);
  store.afterCommit(() => {
    for (const file of stale) files.remove(file);
  });
  claims.changed.on((event) => {
    if (!("holding" in event) || event.type === "wanted") return;
    if (isListed(event.holding)) (event.type === "ended" ? remove : add)(event.holding);
  });

  // With a relay, another machine may take a branch at any time.
  if (files.kind !== "branch") return;
  const listRelay = (): void => (link.config ? files.write(RELAY, ANYBODY) : files.remove(RELAY));
  link.changed.on(listRelay);
  listRelay();
}
