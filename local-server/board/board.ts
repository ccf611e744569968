import { z } from "zod";
import {
  type Actor,
  actorAt,
  BoardStep,
  commit,
  followClockBack,
  keyAs,
  runWhatIsDue,
  shiftWaits,
  type TaskWait,
  taskNamedBy,
  waitList,
  work,
} from "../../packages/base/core/board/index.ts";
import type { ClaimEvent } from "../../packages/base/core/claims/index.ts";
import type { SavedSearch } from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter, Sleepers } from "../../packages/base/system/index.ts";
import { type Caller, type Foundation, STANDALONE_PROGRAM, type Threads } from "../base/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Streams } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import type { Mailbox } from "../messages/index.ts";
import { Table } from "../store/index.ts";
import { Notices } from "./notices.ts";
import { Projects, type StoredProject } from "./projects.ts";
import { SearchIndex } from "./search-index.ts";

const declared = z.object({ thread: z.string(), capabilities: z.array(z.string()) });
const saved = z.object({ name: z.string(), query: z.string(), project: z.string().nullable() });

interface BoardParts extends Foundation {
  threads: Threads;
  streams: Streams;
  mailbox: Mailbox;
  link: Link;
  claims: LocalClaims;
}

/** What a rule returned, and the step that it ran in, through which its outcome can be read. */
export interface Decided<T> {
  project: StoredProject;
  step: BoardStep;
  result: T;
}

/** Runs the rules of `core/board` on this server's projects, and stores what they do. */
export class Board {
  readonly projects: Projects;
  readonly index: SearchIndex;
  readonly capabilities: Table<z.infer<typeof declared>>;
  readonly searches: Table<SavedSearch>;
  /** Calls of `task next` that stay open, by project. */
  readonly pollers: Sleepers;
  /** Fires with a thread that nothing runs any more. */
  readonly threadExited = new Emitter<string>();
  private readonly notices: Notices;
  private readonly unserved = new Set<StoredProject>();
  private readonly alarm: Alarm;
  /** At a start, the clock may have been anywhere. */
  private wasSetBack = true;

  constructor(private readonly parts: BoardParts) {
    const { store, clock, threads, mailbox, link, claims } = parts;
    this.projects = new Projects(store);
    this.index = new SearchIndex(parts, this.projects);
    this.capabilities = new Table(store, "capabilities", declared, ["thread"]);
    this.searches = new Table(store, "saved_searches", saved, ["name"]);
    this.pollers = new Sleepers(clock);
    this.notices = new Notices(parts, mailbox, link, claims);
    this.alarm = new Alarm(clock, () => this.runWhatIsDue());
    claims.changed.on((event) => this.followClaim(event));
    claims.clockSteps.stepped.on((stepMs) => {
      this.wasSetBack ||= stepMs < 0;
      this.inEveryProject((step) => shiftWaits(step, stepMs));
      this.alarm.within(0);
    });
    threads.changed.on(({ thread: { name, state } }) => {
      if (state !== "active") this.exited(name);
      if (state === "deleted") this.capabilities.delete(name);
    });
  }

  start(): void {
    if (this.projects.all.length === 0) return;
    this.alarm.within(0);
    this.index.start();
  }

  /** Runs a rule and stores what it did. Without an actor the bus acts. A refusal stores nothing. */
  decide<T>(project: StoredProject, rule: (step: BoardStep) => T, actor?: Actor): Decided<T> {
    const { claims, link } = this.parts;
    const now = claims.clockSteps.now();
    // An overdue lease ends in a step of its own, which a refusal of this rule cannot undo.
    if (claims.table.deadlines.next() <= now) claims.catchUp();
    const decided = claims.decide((claimsStep) => {
      const acting = actor ?? actorAt(null, STANDALONE_PROGRAM, link.server);
      const step = new BoardStep(project, claimsStep, acting);
      const result = rule(step);
      commit(step);
      this.save(project, step);
      return { project, step, result };
    }, now);
    for (const [to, notice] of decided.step.notices) this.notices.tell(to, notice);
    return decided;
  }

  /** A step to read through, in which no lease is overdue. */
  look(project: StoredProject, actor?: Actor): BoardStep {
    return this.decide(project, () => undefined, actor).step;
  }

  inEveryProject(rule: (step: BoardStep) => void): void {
    for (const project of this.projects.all) this.decide(project, rule);
  }

  /**
   * Gives waiting threads the tasks that have come up. It runs before each commit, and must run
   * before a lease for anyone else, so that nobody passes a thread that waits.
   */
  readonly serveWaits = (): void => {
    for (const project of this.unserved) {
      this.unserved.delete(project);
      this.decide(project, waitList.serveWaits);
    }
  };

  /** Ends the waits that `picks` chooses. With `why`, each thread is told. */
  endWaits(picks: (wait: TaskWait) => boolean, why?: string): void {
    for (const project of this.projects.all) {
      for (const wait of [...project.waits.values()].filter(picks)) {
        this.decide(project, (step) => waitList.endWait(step, wait, why));
      }
    }
  }

  /** Nothing runs `thread` any more. Its leases end with its other claims. */
  exited(thread: string): void {
    this.endWaits(({ address }) => address === thread);
    this.threadExited.emit(thread);
  }

  /** For a task of one of this server's projects: the command that leases it. */
  leaseCommand(resource: string, { thread, program }: Caller): string | undefined {
    const task = taskNamedBy(resource);
    if (!task || !this.projects.get(task.project)) return undefined;
    const actor = actorAt(thread, program, this.parts.link.server);
    return `${program} task take ${keyAs(actor, task.project, task.number)}`;
  }

  /** Records a change to the board that is not to one task. */
  announce(type: string, by: string | null, detail?: object): void {
    this.parts.streams.events.record(`bus.board.${type}`, null, { by, ...detail });
  }

  close(): void {
    this.alarm.stop();
    for (const part of [this.index, this.pollers, this.notices]) part.close();
  }

  private save(project: StoredProject, step: BoardStep): void {
    const { store, streams, claims } = this.parts;
    for (const change of step.tasks.values()) project.source.write(change);
    if (step.tasks.size > 0) this.index.noteChanged(project, step.tasks.keys());
    for (const change of step.records) {
      this.projects.save(project, change);
      if (change.table === "wait") claims.clockSteps.save();
    }
    for (const { type, by, detail, task, resource = null } of step.events) {
      const about = task && { by, state: task.state, revision: task.revision, ...detail };
      if (about) streams.events.record(`bus.task.${type}`, resource, about);
      else this.announce(type, by, detail);
    }
    this.alarm.within(project.deadlines.next() - step.now);
    if (!step.mayHaveWork) return;
    this.pollers.wake(project.key);
    if (project.waits.size === 0) return;
    this.unserved.add(project);
    store.beforeCommit(this.serveWaits);
  }

  private followClaim(event: ClaimEvent): void {
    if (event.type !== "ended") return;
    const leased = this.projects.leasedAs(event.holding.key);
    if (!leased?.project.leased.has(leased.number)) return;
    this.decide(leased.project, (step) =>
      work.claimEnded(step, leased.number, event.cause, event.forced),
    );
  }

  private runWhatIsDue(): void {
    // Reading the clock is what notices a step.
    this.parts.claims.clockSteps.now();
    if (this.wasSetBack) this.inEveryProject(followClockBack);
    this.wasSetBack = false;
    this.inEveryProject(runWhatIsDue);
  }
}
