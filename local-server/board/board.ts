import { z } from "zod";
import type { BoardHost, Decided } from "../../packages/base/board/index.ts";
import {
  type Actor,
  BoardStep,
  BUS_ACTOR,
  commit,
  depart,
  followClaim,
  followClockBack,
  isShared,
  mustFollow,
  projectOfClaim,
  runWhatIsDue,
  serveWaits,
  splitProject,
  taskKey,
  taskNamedBy,
} from "../../packages/base/core/board/index.ts";
import { type ClaimEvent, isOfBoard, subjectOf } from "../../packages/base/core/claims/index.ts";
import { formatAddress, isRemote } from "../../packages/base/core/index.ts";
import type { SavedSearch } from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter } from "../../packages/base/system/index.ts";
import type { Caller, Foundation, Threads } from "../base/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Streams } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import type { Mailbox } from "../messages/index.ts";
import { Table } from "../store/index.ts";
import { Notices } from "./notices.ts";
import { Pollers } from "./pollers.ts";
import { Projects, type StoredProject } from "./projects.ts";
import { SearchIndex } from "./search-index.ts";

const saved = z.object({ name: z.string(), query: z.string(), project: z.string().nullable() });

interface BoardParts extends Foundation {
  threads: Threads;
  streams: Streams;
  mailbox: Mailbox;
  link: Link;
  claims: LocalClaims;
}

/** Runs the rules of `core/board` on this server's projects, and stores what they do. */
export class Board {
  readonly projects: Projects;
  readonly index: SearchIndex;
  readonly searches: Table<SavedSearch>;
  readonly pollers: Pollers;
  /** Fires with a thread that nothing runs any more. */
  readonly threadExited = new Emitter<string>();
  readonly notices: Notices;
  private readonly unserved = new Set<StoredProject>();
  private readonly alarm: Alarm;
  /** At a start, the clock may have been anywhere. */
  private wasSetBack = true;
  private readonly startedAtUptime: number;

  constructor(private readonly parts: BoardParts) {
    const { store, clock, threads, mailbox, claims } = parts;
    this.projects = new Projects(store);
    this.index = new SearchIndex(parts, this.projects);
    this.searches = new Table(store, "saved_searches", saved, ["name"]);
    this.pollers = new Pollers(clock);
    this.notices = new Notices(mailbox, (project, thread) =>
      this.actorFor(project, { thread, program: threads.programOf(thread) }),
    );
    this.startedAtUptime = clock.uptime();
    this.alarm = new Alarm(clock, () => this.runWhatIsDue());
    claims.changed.on((event) => this.followClaim(event));
    claims.clockSteps.stepped.on((stepMs) => {
      this.wasSetBack ||= stepMs < 0;
      this.alarm.within(0);
    });
  }

  start(): void {
    if (this.projects.all.length === 0) return;
    this.alarm.within(0);
    this.index.start();
    // 0.1.0 left a thread its assignments when it ended.
    const { threads } = this.parts;
    for (const name of this.projects.all.flatMap((project) => project.assignees())) {
      if (threads.get(name) && !threads.isAtWork(name)) this.exited(name);
    }
  }

  /** Runs a rule and stores what it did. Without an actor the bus acts. A refusal stores nothing. */
  decide<T>(
    project: StoredProject,
    rule: (step: BoardStep) => T,
    actor: Actor = BUS_ACTOR,
  ): Decided<T> {
    const { claims } = this.parts;
    const now = claims.clockSteps.now();
    // An overdue lease ends in a step of its own, which a refusal of this rule cannot undo.
    if (claims.table.deadlines.next() <= now) claims.catchUp();
    const decided = claims.decide((claimsStep) => {
      const step = new BoardStep(project, claimsStep, actor);
      const result = rule(step);
      commit(step);
      this.save(project, step);
      return { step, result };
    }, now);
    for (const notice of decided.step.notices) this.notices.deliver(notice);
    return decided;
  }

  /** What runs the verbs of a local project. */
  hostOf(project: StoredProject): BoardHost {
    return {
      decide: <T>(rule: (step: BoardStep) => T, actor: Actor): Decided<T> =>
        this.decide(project, rule, actor),
      serveWaits: this.serveWaits,
      isPeer: (): boolean => false,
    };
  }

  /** A caller as it acts on the project with this key. The sharer goes on writing `AG`, while that means it. */
  actorFor(key: string, { thread, program }: Pick<Caller, "thread" | "program">): Actor {
    const { server } = this.parts.link;
    if (!isShared(key)) return { address: thread, program, server, bare: true };
    const name = splitProject(key);
    const bare = name.server === server && !this.projects.get(name.project);
    return { address: thread && formatAddress(thread, server), program, server, bare };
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
      this.decide(project, (step) => serveWaits(step, this.reachableSince));
    }
  };

  /** Nothing runs `thread` any more. Its leases and waits end with its other claims, after this. */
  exited(thread: string): void {
    this.inEveryProject((step) => depart(step, thread));
    this.threadExited.emit(thread);
  }

  /** For a task of one of this server's projects: the command that leases it. */
  leaseCommand(resource: string, caller: Caller): string | undefined {
    const task = taskNamedBy(resource);
    if (!task || !this.projects.get(task.project)) return undefined;
    return `${caller.program} task take ${taskKey(task.project, task.number)}`;
  }

  /** Tells a thread that it was granted a lease. False for any other event of claims. */
  tellOfGrant(event: ClaimEvent, shared: boolean): boolean {
    if (event.type !== "granted") return false;
    const { holding } = event;
    const [project, name] = [projectOfClaim(holding.key), taskNamedBy(holding.key)];
    if (!project || !name) return false;
    const isLease = shared ? isOfBoard(holding.key) : this.projects.get(project) !== undefined;
    if (isLease) this.notices.tellOfGrant(holding, project, name.number);
    return isLease;
  }

  /** Records a change to the board that is not to one task. */
  announce(type: string, by: string | null, detail?: object): void {
    this.parts.streams.events.record(`bus.board.${type}`, null, { by, ...detail });
  }

  close(): void {
    this.alarm.stop();
    for (const part of [this.index, this.pollers]) part.close();
  }

  private save(project: StoredProject, step: BoardStep): void {
    const { store, streams } = this.parts;
    for (const change of step.tasks.values()) project.source.write(change);
    if (step.tasks.size > 0) this.index.noteChanged(project, step.tasks.keys());
    for (const change of step.records) this.projects.save(project, change);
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
    if (event.type !== "ended" && event.type !== "dequeued") return;
    const project = this.projects.get(projectOfClaim(subjectOf(event).key) ?? "");
    if (!project || !mustFollow(project, this.parts.claims.table, event)) return;
    this.decide(project, (step) => followClaim(step, event, this.reachableSince));
  }

  /** A local board is there for its own threads for as long as the server has run. */
  private readonly reachableSince = (address: string): number | undefined => {
    const { clock } = this.parts;
    const runningMs = Math.ceil(clock.uptime() - this.startedAtUptime);
    return isRemote(address) ? undefined : clock.wall() - runningMs;
  };

  private runWhatIsDue(): void {
    // Reading the clock is what notices a step.
    this.parts.claims.clockSteps.now();
    if (this.wasSetBack) this.inEveryProject(followClockBack);
    this.wasSetBack = false;
    this.inEveryProject(runWhatIsDue);
  }
}
