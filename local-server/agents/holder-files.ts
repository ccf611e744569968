import { randomUUID } from "node:crypto";
import type { ClaimEvent, Request } from "../../packages/base/core/claims/index.ts";
import { attempt, SECOND, threadOf } from "../../packages/base/core/index.ts";
import type { Holder, HolderFiles } from "../../packages/base/system/index.ts";
import type { MayHold } from "../shared-claims/index.ts";
import type { Store } from "../store/index.ts";
import type { GuardNeeds } from "./guard.ts";

type Named = Pick<Request, "owner" | "key">;

interface Listed {
  file: string;
  keys: Set<string>;
  until: number;
}

const RELAY = "relay";
const ANYBODY = { thread: "*", conversation: undefined, until: Number.MAX_SAFE_INTEGER };

/** One table's files. Each is written before its claim is committed, and removed after its release is. */
class HolderList {
  private readonly byOwner = new Map<string, Listed>();

  constructor(
    private readonly store: Store,
    private readonly files: HolderFiles,
    private readonly holderOf: (holding: MayHold) => Holder,
  ) {}

  add(holding: MayHold): void {
    const { owner, key, lapsed } = holding;
    if (lapsed || !key.startsWith(`${this.files.kind}:`)) return;
    const listed = this.byOwner.get(owner) ?? { file: randomUUID(), keys: new Set(), until: 0 };
    this.byOwner.set(owner, listed);
    listed.keys.add(key);
    const holder = this.holderOf(holding);
    if (holder.until <= listed.until) return;
    // Rounded up, so that a burst of claims is one write.
    listed.until = Math.ceil(holder.until / SECOND) * SECOND;
    this.files.write(listed.file, { ...holder, until: listed.until });
  }

  remove({ owner, key }: Named): void {
    const listed = this.byOwner.get(owner);
    if (listed?.keys.delete(key) && listed.keys.size === 0) this.drop(owner, listed);
  }

  replace(holdings: Iterable<MayHold>): void {
    for (const [owner, listed] of this.byOwner) this.drop(owner, listed);
    for (const holding of holdings) this.add(holding);
  }

  follow(event: ClaimEvent): void {
    if (event.type === "ended") this.remove(event.holding);
    else if ("holding" in event && event.type !== "wanted") this.add(event.holding);
  }

  private drop(owner: string, { file }: Listed): void {
    this.byOwner.delete(owner);
    this.store.afterCommit(() => this.files.remove(file));
  }
}

/**
 * While no server runs, none hears of other machines' paths. This sends the hooks to start one, and
 * has run out, so that they go on if they cannot.
 */
export function noteStopped({ link }: GuardNeeds, files: HolderFiles): void {
  if (link.config && files.kind === "path")
    attempt(() => files.write(RELAY, { ...ANYBODY, until: 0 }));
}

export function keepHolderFiles(needs: GuardNeeds, files: HolderFiles): void {
  const { claims, conversations, link, store } = needs;
  const stale = files.open().filter((file) => file !== RELAY);
  store.afterCommit(() => {
    for (const file of stale) files.remove(file);
  });
  const local = new HolderList(store, files, ({ owner, expiresAt }) => ({
    thread: owner,
    conversation: conversations.on(owner)?.id,
    until: expiresAt,
  }));
  local.replace(claims.table.holdings.values());
  claims.changed.on((event) => local.follow(event));
  if (files.kind === "path") return listSharedHolders(needs, files);

  // With a relay, another machine may take a branch at any time.
  const listRelay = (): void => (link.config ? files.write(RELAY, ANYBODY) : files.remove(RELAY));
  link.changed.on(listRelay);
  listRelay();
}

/** Edits are judged by what this server last heard, so its files can say just that. */
function listSharedHolders(
  { conversations, link, shared, store }: GuardNeeds,
  files: HolderFiles,
): void {
  const untilOf = ({ expiresAt }: MayHold): number =>
    expiresAt - link.checkpoint.relayClock.offset();
  const own = new HolderList(store, files, (holding) => {
    const thread = threadOf(holding.owner);
    return { thread, conversation: conversations.on(thread)?.id, until: untilOf(holding) };
  });
  shared.own.changed.on((event) => own.follow(event));
  // An intent is all that a crash may leave of a claim whose thread was answered.
  const { intents, table } = shared.own;
  intents.changed.on((named) => {
    const holding = table.live(named.key);
    const claim = holding?.owner === named.owner ? holding : intents.get(named);
    if (claim) own.add(claim);
    else own.remove(named);
  });

  const others = new HolderList(store, files, (holding) => ({
    thread: holding.owner,
    conversation: undefined,
    until: untilOf(holding),
  }));
  const listAll = (): void => {
    own.replace([...table.holdings.values(), ...intents.all()]);
    others.replace(shared.mirror.table.holdings.values());
  };
  listAll();
  const forgetStop = (): void => {
    if (!link.hasYetToHear) files.remove(RELAY);
  };
  link.changed.on(forgetStop);
  forgetStop();
  shared.mirror.changed.on(({ change, before }) => {
    if (!change) return listAll();
    if (change.table !== "holding") return;
    const now = change.value?.lapsed ? null : change.value;
    if (now) others.add(now);
    if (before && before.owner !== now?.owner) others.remove(before);
  });
}
