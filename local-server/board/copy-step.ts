import { type Actor, BoardStep } from "../../packages/base/core/board/index.ts";
import { ClaimTable, type Holding, Step } from "../../packages/base/core/claims/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import type { StoredProject } from "./projects.ts";

const NO_CLAIMS = new ClaimTable();

/** A step to read a copy through. Its leases are the shared claims that this server knows of. */
export class CopyStep extends BoardStep {
  constructor(
    project: StoredProject,
    private readonly shared: SharedView,
    actor: Actor,
    now: number,
  ) {
    super(project, new Step(NO_CLAIMS, now), actor);
  }

  /** The copy and the claims come by different ways, so one may be ahead of the other. */
  override holdingOf(number: number): Holding | undefined {
    const key = this.resourceOf(number);
    const holding = this.shared.own.table.live(key) ?? this.shared.mirror.table.live(key);
    return holding && holding.owner === this.project.task(number)?.holder ? holding : undefined;
  }
}
