import { isOfBoard, isSharedByDefault, scopeFlag } from "../../packages/base/core/claims/index.ts";
import { BusError } from "../../packages/base/core/index.ts";
import {
  counterpartOf,
  isSharedPath,
  type Resource,
} from "../../packages/base/core/resources/index.ts";
import type { ScopeFlags } from "../../packages/base/protocol/index.ts";
import type { Settings } from "../base/index.ts";

/** A resource in one scope. */
export interface Target {
  resource: Resource;
  shared: boolean;
}

export function inOtherScope({ resource, shared }: Target): Target {
  return { resource: counterpartOf(resource) ?? resource, shared: !shared };
}

/** Says which scope a claim is in. Every verb asks this, and so does the guard. */
export class ScopeRule {
  constructor(
    private readonly settings: Settings,
    private readonly link: { config: object | null },
  ) {}

  /** Whether a claim with these flags is shared. A flag that is false is one that was not given. */
  isShared(resource: Resource, { shared, local }: ScopeFlags = {}): boolean {
    if (shared && local) throw new BusError("invalid", "give --shared or --local, not both");
    if (isSharedPath(resource.key)) {
      if (!local) return true;
      throw new BusError("invalid", "a path: that names its repository is shared, and not --local");
    }
    if (shared || local) return !local;
    return (
      this.link.config !== null && isSharedByDefault(resource, this.settings.get("localRepos"))
    );
  }

  /** Where to look for an existing claim, in order. A flag allows only its own scope. */
  candidates(resource: Resource, flags: ScopeFlags): [Target, ...Target[]] {
    const first = { resource, shared: this.isShared(resource, flags) };
    const hasOneScope = resource.extent && !resource.extent.counterpart;
    return flags.shared || flags.local || hasOneScope ? [first] : [first, inOtherScope(first)];
  }

  /** What follows the resource in a command for `target`. */
  flagFor({ resource, shared }: Target): string {
    return isOfBoard(resource.key) ? "" : scopeFlag(shared, this.isShared(resource));
  }
}
