import { z } from "zod";
import { type Actor, actorAt } from "../../packages/base/core/board/actor.ts";
import { grantNotice, waitEndedNotice } from "../../packages/base/core/board/notices.ts";
import { PICKUP_MS } from "../../packages/base/core/claims/records.ts";
import { LIMITS, pastLimit } from "../../packages/base/core/limits.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import type { ClockSteps } from "../base/clock-steps.ts";
import type { Foundation } from "../base/foundation.ts";
import type { Link } from "../link/link.ts";
import { Shelf } from "../store/shelf.ts";
import type { Board } from "./board.ts";
import type { Bid, Leases } from "./leases.ts";
import type { Notices } from "./notices.ts";
import type { Project } from "./projects.ts";

const waiter = z.object({
  project: z.string(),
  address: z.string(),
  program: z.string(),
  capabilities: z.array(z.string()),
  labels: z.array(z.string()),
  ttlMs: z.number(),
  request: z.string().optional(),
  ticket: z.number(),
  expiresAt: z.number(),
});
type Waiter = z.infer<typeof waiter>;

export interface WaitListParts {
  base: Foundation;
  clockSteps: ClockSteps;
  board: Board;
  leases: Leases;
  notices: Notices;
  link: Link;
}

/** Threads that wait for a task. Each is served in the transaction that makes one ready for it. */
export class WaitList {
  private readonly shelf: Shelf<Waiter>;
  private readonly unserved = new Set<Project>();
  private readonly alarm: Alarm;

  constructor(private readonly parts: WaitListParts) {
    const { base, board, clockSteps } = parts;
    this.shelf = new Shelf(base.store, "task waiter", waiter);
    this.alarm = new Alarm(base.clock, () => this.expire());
    if (this.shelf.size > 0) this.alarm.within(0);
    clockSteps.stepped.on((stepMs) => {
      for (const one of this.shelf.values())
        this.put({ ...one, expiresAt: one.expiresAt + stepMs });
    });
    board.stirred.on((project) => {
      if (this.shelf.size === 0) return;
      this.unserved.add(project);
      base.store.beforeCommit(this.serve);
    });
  }

  /** In turn. */
  of({ key }: Project): Waiter[] {
    const waiters = this.shelf.values().filter(({ project }) => project === key);
    return waiters.sort((a, b) => a.ticket - b.ticket);
  }

  /** Returns the place in line. Joining again keeps the place and the deadline. */
  join(project: Project, actor: Actor, bid: Bid, maxWaitMs: number): number {
    const now = this.parts.clockSteps.now();
    const [line, earlier] = [this.of(project), this.shelf.get(`${project.key} ${bid.address}`)];
    if (!earlier && line.length >= LIMITS.waitersPerResource) {
      throw pastLimit(`the wait list of ${project.key}`, LIMITS.waitersPerResource, "waiters");
    }
    const { ticket, expiresAt, request } = earlier ?? {
      ticket: (line.at(-1)?.ticket ?? 0) + 1,
      expiresAt: now + maxWaitMs,
      request: bid.request,
    };
    const { program } = actor;
    this.put({ ...bid, project: project.key, program, ticket, expiresAt, request });
    this.alarm.within(maxWaitMs);
    if (!earlier) this.parts.board.announce("wait.began", actor, { project: project.key });
    return 1 + (earlier ? line.indexOf(earlier) : line.length);
  }

  /** False if `address` was not waiting. */
  leave({ key }: Project, address: string): boolean {
    const left = this.shelf.size > 0 && this.shelf.get(`${key} ${address}`);
    if (left) this.remove(left);
    return !!left;
  }

  /** Ends the waits that `picks` chooses. With `why`, each waiter is told. */
  end(picks: (waiter: Waiter) => boolean, why?: string): void {
    for (const ended of this.shelf.values().filter(picks)) {
      this.remove(ended);
      if (why === undefined) continue;
      this.parts.notices.tell(
        ended.address,
        waitEndedNotice(this.actorOf(ended), ended.project, why),
      );
    }
  }

  /** What a thread can do has changed, and with it what it waits for. */
  redeclare(address: string, capabilities: string[]): void {
    for (const project of this.parts.board.projects.list()) {
      const waiting = this.shelf.get(`${project.key} ${address}`);
      if (waiting) this.put({ ...waiting, capabilities });
      this.parts.board.stirred.emit(project);
    }
  }

  /** Call it before leasing to anyone else, so that nobody passes a waiter. */
  readonly serve = (): void => {
    const { clockSteps, leases, notices } = this.parts;
    for (const project of this.unserved) {
      this.unserved.delete(project);
      const now = clockSteps.now();
      for (const next of this.of(project)) {
        if (next.expiresAt <= now) continue;
        const actor = this.actorOf(next);
        const [lease] = leases.next(project, actor, {
          ...next,
          ttlMs: Math.min(next.ttlMs, PICKUP_MS),
        });
        if (!lease) continue;
        this.remove(next);
        notices.tell(
          next.address,
          grantNotice(actor, project.key, lease.task, lease.holding, next.ttlMs),
        );
      }
    }
  };

  close(): void {
    this.alarm.stop();
  }

  private actorOf({ address, program }: Waiter): Actor {
    return actorAt(address, program, this.parts.link.server);
  }

  private put(waiting: Waiter): void {
    this.shelf.set(`${waiting.project} ${waiting.address}`, waiting);
    this.parts.clockSteps.save();
  }

  private remove(gone: Waiter): void {
    this.shelf.delete(`${gone.project} ${gone.address}`);
    this.parts.board.announce("wait.ended", this.actorOf(gone), { project: gone.project });
  }

  private expire(): void {
    const now = this.parts.clockSteps.now();
    this.end(({ expiresAt }) => expiresAt <= now, "your --max-wait ran out");
    for (const { expiresAt } of this.shelf.values()) this.alarm.within(expiresAt - now);
  }
}
