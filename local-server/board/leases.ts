import type { Actor } from "../../packages/base/core/board/actor.ts";
import { enter, refuse } from "../../packages/base/core/board/moves.ts";
import type { BoardStep } from "../../packages/base/core/board/step.ts";
import { hindranceOf, type Task } from "../../packages/base/core/board/task.ts";
import { mismatchOf, type Seeker, start, type Terms } from "../../packages/base/core/board/work.ts";
import type { Holding } from "../../packages/base/core/claims/records.ts";
import type { Step } from "../../packages/base/core/claims/step.ts";
import { BusError } from "../../packages/base/core/errors.ts";
import type { LocalClaims } from "../claims/local-claims.ts";
import type { Board } from "./board.ts";
import { projectIdOf } from "./ids.ts";
import type { Project } from "./projects.ts";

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

/** `claims` has the moment of the task's start, which is read from the claim after a restart. */
function lease(
  claims: Step,
  step: BoardStep,
  number: number,
  { address: owner, ttlMs }: Bid,
): Lease {
  const [key, task] = [step.resourceOf(number), step.get(number)];
  const current = claims.table.live(key);
  const holding =
    current?.owner === owner
      ? claims.renew({ ...current, ttlMs })
      : claims.acquire({ key, spelled: key, owner, reason: task.title, ttlMs }).holding;
  return { task, holding };
}

/** Hands out tasks, each under an ordinary claim. */
export class Leases {
  constructor(
    private readonly board: Board,
    private readonly claims: LocalClaims,
  ) {}

  /** Leases the best tasks that suit `bid`, up to `count` of them. */
  next(project: Project, actor: Actor, bid: Bid, count: number = 1): Lease[] {
    const started: Task[] = [];
    const suits = (terms: Terms): boolean =>
      mismatchOf(terms, bid) === undefined &&
      this.restraintOn(project, terms, started) === undefined;
    const step = this.board.decide(project, actor, (step) => {
      while (started.length < count) {
        const best = this.board.lanes.takeBest(project, suits);
        if (!best) break;
        started.push(start(step, best.number, bid.address, bid.request));
      }
      return step;
    });
    if (started.length === 0) return [];
    return this.claims.decide(
      (claims) => started.map(({ number }) => lease(claims, step, number, bid)),
      step.now,
    );
  }

  take(project: Project, actor: Actor, number: number, bid: Bid): Lease {
    const step = this.board.decide(project, actor, (step) => {
      const wanted = step.get(number);
      const { holder } = wanted;
      if (holder === bid.address) return step;
      const hindrance = hindranceOf(wanted) ?? mismatchOf(wanted, bid);
      if (hindrance && holder === undefined) refuse(step, wanted, hindrance);
      const busy = holder
        ? `it is leased to ${step.address(holder)}`
        : this.restraintOn(project, wanted);
      if (busy) throw new BusError("busy", `${step.key(number)} cannot be taken now: ${busy}`);
      start(step, number, bid.address, bid.request);
      return step;
    });
    return this.claims.decide((claims) => lease(claims, step, number, bid), step.now);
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

  /** Why a project hands out no task on these terms now, if anything. `unstored` are starting too. */
  restraintOn(project: Project, { group }: Terms, unstored: Task[] = []): string | undefined {
    const { paused, cap, counts, groupCaps } = project;
    if (paused) return "the project is paused";
    if (cap !== null && counts.in_progress + unstored.length >= cap)
      return `the project is at its cap of ${cap}`;
    if (group === undefined) return undefined;
    const most = groupCaps.find((capped) => capped.group === group)?.most;
    if (most === undefined) return undefined;
    const starting = unstored.filter((task) => task.group === group).length;
    const full = this.board.rows.leasedInGroup(project, group) + starting >= most;
    return full ? `the group ${group} is at its cap of ${most}` : undefined;
  }
}
