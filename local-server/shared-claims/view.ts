import { type Request, subjectOf } from "../../packages/base/core/claims/index.ts";
import { Multimap } from "../../packages/base/core/index.ts";
import {
  overlaps,
  type Resource,
  ResourceIndex,
} from "../../packages/base/core/resources/index.ts";
import { Emitter } from "../../packages/base/system/index.ts";
import type { Foundation } from "../base/index.ts";
import { type Obstacle, obstacleIn } from "../claims/index.ts";
import type { Link } from "../link/index.ts";
import { Mirror } from "./mirror.ts";
import { OwnClaims } from "./own-claims.ts";

/** A holding, or an intent that may have become one. */
export type MayHold = Request & { expiresAt: number; lapsed?: boolean };

/** A shared claim that the relay may have, though this server does not. */
export interface Unsettled extends Resource, Pick<Request, "owner" | "reason"> {
  /** By the relay's clock. */
  expiresAt: number;
  /** Its request has had no answer yet, and however late that comes it may say `held`. */
  inFlight?: boolean;
}

/** All that this server knows of shared claims without asking the relay. */
export class SharedView {
  /** A resource that may no longer stand in a local waiter's way. Null: any resource. */
  readonly freed = new Emitter<Resource | null>();
  readonly own: OwnClaims;
  readonly mirror: Mirror;
  private unsettled = new ResourceIndex<Unsettled>();
  private unsettledByOwner = new Multimap<string, Unsettled>();

  constructor(
    base: Foundation,
    private readonly link: Link,
  ) {
    this.own = new OwnClaims(base, link);
    this.mirror = new Mirror(base, link);
    this.own.changed.on((event) => {
      if ("cause" in event) this.freed.emit(subjectOf(event));
    });
    this.mirror.changed.on(({ change, before }) => {
      if (!change) this.freed.emit(null);
      else if (change.table === "holding" && before && !change.value) this.freed.emit(before);
    });
  }

  addressOf(thread: string): string {
    return this.link.addressOf(thread);
  }

  involves(thread: string): boolean {
    const address = this.addressOf(thread);
    return this.own.table.involves(address) || this.unsettledByOwner.get(address).size > 0;
  }

  /** What keeps `thread` from `resource` in the local scope. */
  obstacleTo(resource: Resource, thread: string): Obstacle | undefined {
    if (this.link.server === null) return undefined;
    const address = this.addressOf(thread);
    const [holding] = this.mirror.table.holdersOf(resource);
    const own = obstacleIn(this.own.table, resource, address);
    if (own?.holding) return own;
    if (holding) return { ...holding, how: "holds", holding };
    const isLive = ({ owner, expiresAt, inFlight }: Unsettled): boolean =>
      owner !== address && (inFlight || expiresAt > this.link.checkpoint.relayClock.now());
    const asked = this.unsettled.overlapping(resource).find(isLive);
    return own ?? (asked && { ...asked, how: "is asking for", holding: null });
  }

  /** Who may hold `resource`, as far as this server knows without a question to the relay. */
  lastKnownHolders(resource: Resource): MayHold[] {
    const own = this.own.catchUp();
    const inDoubt = [...this.own.intents.inDoubt].filter((intent) => overlaps(intent, resource));
    // One that a stored holding contradicts was never granted, or has ended.
    const unsure = [...inDoubt, ...this.mirror.table.holdersOf(resource)].filter(
      (claim) => own.holdersOf(claim, claim.owner).length === 0,
    );
    return [...own.holdersOf(resource), ...unsure];
  }

  /** Blocks a name in the local scope until `settle`, or the next reconciling. */
  unsettle(claim: Unsettled): void {
    this.unsettled.add(claim);
    this.unsettledByOwner.add(claim.owner, claim);
  }

  settle(claim: Unsettled): void {
    this.unsettled.delete(claim);
    this.unsettledByOwner.delete(claim.owner, claim);
    this.freed.emit(claim);
  }

  settleAll(): void {
    this.unsettled = new ResourceIndex();
    this.unsettledByOwner = new Multimap();
  }

  close(): void {
    this.own.close();
    this.mirror.close();
  }
}
