import { type Actor, actorAt } from "../../packages/base/core/board/actor.ts";
import { leaseKey } from "../../packages/base/core/board/keys.ts";
import { settle } from "../../packages/base/core/board/settle.ts";
import { BoardStep, type TaskChange } from "../../packages/base/core/board/step.ts";
import { isActionable } from "../../packages/base/core/board/task.ts";
import { leaseEnded, start } from "../../packages/base/core/board/work.ts";
import type { ClaimEvent, Holding } from "../../packages/base/core/claims/records.ts";
import { release } from "../../packages/base/core/claims/rules.ts";
import { BUS_SENDER } from "../../packages/base/core/names.ts";
import { Alarm } from "../../packages/base/system/alarm.ts";
import { Emitter } from "../../packages/base/system/emitter.ts";
import type { Foundation } from "../base/foundation.ts";
import { STANDALONE_PROGRAM } from "../base/host.ts";
import type { LocalClaims } from "../claims/local-claims.ts";
import type { Stream } from "../events/stream.ts";
import { idOf, projectIdOf } from "./ids.ts";
import { Lanes } from "./lanes.ts";
import { type Project, Projects } from "./projects.ts";
import { TaskRows } from "./rows.ts";
import { SearchIndex } from "./search-index.ts";

/** The actor of what nobody asked for, such as an expiry. */
export const THE_BUS: Actor = actorAt(null, STANDALONE_PROGRAM, null);

const STARTS_AT_ONCE = 200;

/**
 * Runs the rules of `core/board` on SQLite. A task is in progress exactly while there is a claim
 * on it: when either ends, this ends the other in the same transaction.
 */
export class Board {
  readonly projects: Projects;
  readonly rows: TaskRows;
  readonly lanes: Lanes;
  readonly index: SearchIndex;
  /** Fires when a project may have work for someone who found none. */
  readonly stirred = new Emitter<Project>();
  private readonly starter: Alarm;
  /** At a start, the clock may have been anywhere. */
  private wasSetBack = true;

  constructor(
    base: Foundation,
    private readonly claims: LocalClaims,
    private readonly events: Stream,
  ) {
    this.projects = new Projects(base.store);
    this.rows = new TaskRows(base.store);
    this.lanes = new Lanes(this.projects, this.rows);
    this.resumeLeases();
    this.index = new SearchIndex(base, this.projects, this.rows);
    this.starter = new Alarm(base.clock, () => this.startWhatIsDue());
    if (this.projects.list().length > 0) this.starter.within(0);
    claims.clockSteps.stepped.on((stepMs) => {
      this.wasSetBack ||= stepMs < 0;
      this.starter.within(0);
    });
    claims.changed.on((event) => this.follow(event));
  }

  /** Runs a rule and stores what it did. If it throws, nothing is stored. */
  decide<T>(project: Project, actor: Actor, rule: (step: BoardStep) => T): T {
    const step = this.look(project, actor);
    const outcome = rule(step);
    settle(step);
    if (step.changes.size > 0) this.store(project, step);
    return outcome;
  }

  /** A step to read through, in which no lease is overdue. */
  look(project: Project, actor: Actor): BoardStep {
    const now = this.claims.clockSteps.now();
    if (this.claims.table.deadlines.next() <= now) this.claims.catchUp();
    return new BoardStep(this.rows.of(project), actor, now);
  }

  leaseOf(project: Project, number: number): Holding | undefined {
    return this.claims.table.live(leaseKey(project.key, number));
  }

  /** Records a change to the board that is not to one task. */
  announce(type: string, actor: Actor, detail: object): void {
    this.events.record(`bus.board.${type}`, null, { by: actor.address, ...detail });
  }

  close(): void {
    this.starter.stop();
    this.index.close();
  }

  /** Reads from the claims the leases that were not yet in their tasks' rows. */
  private resumeLeases(): void {
    for (const { key, owner, claimedAt, lapsed } of this.claims.table.holdings.values()) {
      const leased = !lapsed && this.projects.leasedAs(key);
      const before = leased && this.rows.get(idOf(leased.project, leased.number));
      if (!before || !isActionable(before)) continue;
      const step = new BoardStep(this.rows.of(leased.project), THE_BUS, claimedAt);
      const after = start(step, leased.number, owner);
      this.rows.write(leased.project, { resource: key, before, after });
    }
  }

  private store(project: Project, step: BoardStep): void {
    const by = step.actor.address;
    const unleased: TaskChange[] = [];
    let stirred = false;
    for (const change of step.changes.values()) {
      const { before, after } = change;
      this.lanes.follow(project, change);
      this.rows.write(project, change);
      if (before) project.counts[before.state]--;
      project.counts[after.state]++;
      if (after.startAt !== undefined) this.starter.within(after.startAt - step.now);
      if (before?.holder !== undefined && after.holder === undefined) unleased.push(change);
      stirred ||= isActionable(after) || before?.holder !== undefined;
    }
    this.index.owe(project, step.changes.keys());
    project.lastNumber = step.lastNumber;
    this.projects.save(project);
    for (const { type, resource, task, detail } of step.events) {
      const { state, revision } = task;
      this.events.record(`bus.task.${type}`, resource, { by, state, revision, ...detail });
    }
    if (unleased.length > 0) this.endLeases(unleased, by ?? BUS_SENDER);
    if (stirred) this.stirred.emit(project);
  }

  /** Each holder is told, as of any forced release, unless it ended the lease itself. */
  private endLeases(changes: TaskChange[], by: string): void {
    this.claims.decide((step) => {
      for (const { resource, after } of changes)
        release(step, by, resource, after.reason ?? after.state);
    });
  }

  private follow(event: ClaimEvent): void {
    const leased = event.type === "ended" && this.projects.leasedAs(event.holding.key);
    if (!leased) return;
    const task = this.rows.leased.get(idOf(leased.project, leased.number));
    if (!task) return;
    const { cause, forced } = event;
    const why = forced ? `forced by ${forced.by} (${forced.reason})` : cause;
    this.decide(leased.project, THE_BUS, (step) => leaseEnded(step, task, why));
  }

  /** Undoes what a clock that ran ahead did: no delay or backoff has more than its length to go. */
  private shortenPauses(now: number): void {
    const sql = `SELECT id FROM tasks
      WHERE start_at > @now AND start_at > @now + (task ->> '$[#-1].pauseMs')`;
    for (const { id, task } of this.rows.find(sql, { now })) {
      this.decide(this.projects.withId(projectIdOf(id)), THE_BUS, (step) =>
        step.note(task.number, { startAt: now + (task.pauseMs ?? 0) }),
      );
    }
  }

  private startWhatIsDue(): void {
    const now = this.claims.clockSteps.now();
    if (this.wasSetBack) this.shortenPauses(now);
    this.wasSetBack = false;
    const sql = `SELECT id FROM tasks WHERE start_at IS NOT NULL ORDER BY start_at LIMIT 1`;
    for (let started = 0; ; started++) {
      const [row] = this.rows.find(sql);
      if (row?.task.startAt === undefined) return;
      const leftMs = row.task.startAt - now;
      if (leftMs > 0 || started === STARTS_AT_ONCE) return this.starter.within(leftMs);
      this.decide(this.projects.withId(projectIdOf(row.id)), THE_BUS, (step) =>
        step.note(row.task.number, { startAt: undefined }, "due"),
      );
    }
  }
}
