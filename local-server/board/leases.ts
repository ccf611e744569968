import type { Actor } from "../../packages/core/board/actor.ts";
import { leaseKey } from "../../packages/core/board/keys.ts";
import { enter, refuse } from "../../packages/core/board/moves.ts";
import { hindranceOf, type Task } from "../../packages/core/board/task.ts";
import { mismatchOf, type Seeker, start, type Terms } from "../../packages/core/board/work.ts";
import type { Holding } from "../../packages/core/claims/records.ts";
import { BusError } from "../../packages/core/errors.ts";
import type { LocalClaims } from "../claims/local-claims.ts";
import type { Board } from "./board.ts";
import type { Project } from "./projects.ts";
import { projectIdOf } from "./rows.ts";

/** A request for a lease. */
export interface Bid extends Seeker {
  ttlMs: number;
  /** Lets the lease be withdrawn, should the answer never reach the seeker. */
  request?: string;
}

export interface Lease {
  task: Task;
  holding: Holding;
}

/** Hands out tasks, each under an ordinary claim. */
export class Leases {
  constructor(
    private readonly board: Board,
    private readonly claims: LocalClaims,
  ) {}

  next(project: Project, actor: Actor, bid: Bid): Lease | undefined {
    const suits = (terms: Terms): boolean =>
      mismatchOf(terms, bid) === undefined && this.restraintOn(project, terms) === undefined;
    const task = this.board.decide(project, actor, (step) => {
      const best = this.board.lanes.best(project, suits);
      return best && start(step, best.number, bid.address, bid.request);
    });
    return task && this.claim(project, task, bid);
  }

  take(project: Project, actor: Actor, number: number, bid: Bid): Lease {
    const task = this.board.decide(project, actor, (step) => {
      const wanted = step.get(number);
      const { holder } = wanted;
      if (holder === bid.address) return wanted;
      const hindrance = hindranceOf(wanted) ?? mismatchOf(wanted, bid);
      if (hindrance && holder === undefined) refuse(step, wanted, hindrance);
      const busy = holder
        ? `it is leased to ${step.address(holder)}`
        : this.restraintOn(project, wanted);
      if (busy) throw new BusError("busy", `${step.key(number)} cannot be taken now: ${busy}`);
      return start(step, number, bid.address, bid.request);
    });
    return this.claim(project, task, bid);
  }

  /** Gives back the leases that `picks` chooses. Each holder is told, unless it is the actor. */
  giveBack(picks: (task: Task, project: Project) => Actor | undefined, reason: string): void {
    const { rows, projects } = this.board;
    for (const [id, task] of rows.leased) {
      const project = projects.withId(projectIdOf(id));
      const actor = picks(task, project);
      if (!actor) continue;
      this.board.decide(project, actor, (step) => {
        if (step.get(task.number).holder) enter(step, task.number, "ready", { reason }, "released");
      });
    }
  }

  /** Why a project hands out no task on these terms now, if anything. */
  restraintOn(project: Project, { group }: Terms): string | undefined {
    const { paused, cap, counts, groupCaps } = project;
    if (paused) return "the project is paused";
    if (cap !== null && counts.in_progress >= cap) return `the project is at its cap of ${cap}`;
    if (group === undefined) return undefined;
    const most = groupCaps.find((capped) => capped.group === group)?.most;
    const full = most !== undefined && this.board.rows.leasedInGroup(project, group) >= most;
    return full ? `the group ${group} is at its cap of ${most}` : undefined;
  }

  private claim(project: Project, task: Task, { address: owner, ttlMs }: Bid): Lease {
    const key = leaseKey(project.key, task.number);
    // A new claim has the moment of its task's start, which is read from it after a restart.
    const now = this.claims.table.live(key) ? undefined : task.updatedAt;
    const holding = this.claims.decide((step) => {
      const current = step.table.live(key);
      if (current?.owner === owner) return step.renew({ ...current, ttlMs });
      return step.acquire({ key, spelled: key, owner, reason: task.title, ttlMs }).holding;
    }, now);
    return { task, holding };
  }
}
