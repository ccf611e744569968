import type {
  ClaimEvent,
  Eviction,
  Holding,
  Waiter,
} from "../../packages/base/core/claims/index.ts";
import { serverOf, threadOf } from "../../packages/base/core/index.ts";
import {
  type CloseReason,
  isClaimChange,
  type Mail,
  type PublicChange,
  type Welcome,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { Connection, Link, LinkFeature } from "../link/index.ts";
import type { SharedView } from "./view.ts";

/**
 * Keeps this server's shared claims in agreement with the relay. The relay is right about what was
 * gained or lost, and this server about what its threads still want.
 */
export class ClaimReconciler implements LinkFeature {
  /** From the backlog. Each may be about a grant that only reconciling will store. */
  private wanted: ClaimEvent[] = [];

  constructor(
    private readonly link: Link,
    private readonly shared: SharedView,
  ) {}

  onWelcome(_welcome: Welcome, isAnotherStore: boolean): void {
    this.wanted = [];
    // An old copy may hold a grant that ran out long ago, and went to another thread.
    if (isAnotherStore) this.giveUp("vanished", false);
  }

  onMail(mail: Mail, isBacklog: boolean): void {
    if (mail.type !== "event") return;
    if (isBacklog && mail.event.type === "wanted") this.wanted.push(mail.event);
    // A grant that waited in the mail may have run out since. Reconciling finds those that have not.
    else if (!isBacklog || mail.event.type !== "granted") this.shared.own.follow(mail.event);
  }

  reconcile(connection: Connection, atRelay: PublicChange[]): void {
    const { own, mirror } = this.shared;
    this.shared.settleAll();
    const holdings = new Map<number, Holding>();
    const waiters = new Map<number, Waiter>();
    for (const { table, value } of atRelay.filter(isClaimChange)) {
      if (!value || serverOf(value.owner) !== this.link.server) continue;
      if (table === "holding") holdings.set(value.token, value);
      else waiters.set(value.ticket, value);
    }

    for (const stored of [...own.table.holdings.values()]) {
      const holding = take(holdings, stored.token);
      if (!holding) own.end(stored, "vanished");
      else if (holding.expiresAt !== stored.expiresAt) own.hold(holding);
    }
    const grants = new Map([...holdings.values()].map((holding) => [holding.ticket, holding]));
    for (const stored of [...own.table.waiters.values()]) {
      const waiter = take(waiters, stored.ticket);
      const granted = take(holdings, grants.get(stored.ticket)?.token ?? 0);
      if (waiter) own.wait(waiter);
      else if (granted) own.hold(granted, "granted");
      else own.dequeue(stored, "vanished");
    }
    for (const event of this.wanted.splice(0)) own.follow(event);
    mirror.replace(atRelay);

    // The rest are orphans. Waits go first, or withdrawing a holding could grant it to one of them.
    for (const { owner, key } of [...waiters.values(), ...holdings.values()]) {
      connection.request({ op: "withdraw", thread: threadOf(owner), key }).catch(ignore);
    }
  }

  onChange(change: PublicChange): void {
    if (isClaimChange(change)) this.shared.mirror.apply(change);
  }

  onClose({ cause, holdsNothing = false }: CloseReason): void {
    if (cause === "revoked") this.giveUp("revoked", holdsNothing);
    if (cause === "name_taken") this.giveUp("displaced", true);
  }

  onDisconnect(): void {
    this.shared.settleAll();
    this.shared.mirror.replace([]);
  }

  /** Ends every shared wait here, and the holdings too if `all`. */
  private giveUp(cause: Eviction | "vanished", all: boolean): void {
    const { own } = this.shared;
    for (const waiter of [...own.table.waiters.values()]) own.dequeue(waiter, cause);
    if (all) for (const holding of [...own.table.holdings.values()]) own.end(holding, cause);
  }
}

function take<K, V>(map: Map<K, V>, key: K): V | undefined {
  const value = map.get(key);
  map.delete(key);
  return value;
}
