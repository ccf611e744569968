import * as z from "zod";
import type { BoardHost, Decided } from "../../packages/base/board/index.ts";
import {
  type Actor,
  BoardStep,
  BUS_ACTOR,
  commit,
  depart,
  dismiss,
  followClaim,
  followClockBack,
  isShared,
  keyAs,
  mustFollow,
  parseTaskName,
  projectOfClaim,
  runWhatIsDue,
  serveWaits,
  settings,
  splitProject,
  taskNamedBy,
  waitKey,
  waitList,
  withdrawLease,
  work,
} from "../../packages/base/core/board/index.ts";
import {
  type ClaimEvent,
  type Holding,
  isOfBoard,
  isTold,
  subjectOf,
} from "../../packages/base/core/claims/index.ts";
import { BusError, formatAddress, isRemote, splitAddress } from "../../packages/base/core/index.ts";
import type { SavedSearch } from "../../packages/base/protocol/index.ts";
import { Alarm, Emitter } from "../../packages/base/system/index.ts";
import type { Caller, Foundation, Threads } from "../base/index.ts";
import type { LocalClaims } from "../claims/index.ts";
import type { Streams } from "../events/index.ts";
import type { Link } from "../link/index.ts";
import type { Mailbox } from "../messages/index.ts";
import type { SharedView } from "../shared-claims/index.ts";
import { Table } from "../store/index.ts";
import { CopyStep } from "./copy-step.ts";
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
  shared: SharedView;
}

/** Runs the rules of `core/board` on this server's projects, and stores what they do. */
export class Board {
  readonly projects: Projects;
  readonly index: SearchIndex;
  readonly searches: Table<SavedSearch>;
  readonly pollers: Pollers;
  /** Fires with a project's keys, when its verbs have passed from one scope to the other. */
  readonly moved = new Emitter<{ from: string; to: string }>();
  readonly notices: Notices;
  private readonly unserved = new Set<StoredProject>();
  private readonly alarm: Alarm;
  /** At a start, the clock may have been anywhere. */
  private wasSetBack = true;
  private readonly startedAtUptime: number;

  constructor(private readonly parts: BoardParts) {
    const { store, clock, threads, mailbox, claims } = parts;
    this.projects = new Projects(parts);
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
    // This server may have ended during an upload. And 0.1.0 left a thread that ended its assignments.
    for (const project of this.projects.all) if (project.isWritable) this.repair(project);
  }

  /** Runs a rule and stores what it did. Without an actor the bus acts. A refusal stores nothing. */
  decide<T>(
    project: StoredProject,
    rule: (step: BoardStep) => T,
    actor: Actor = BUS_ACTOR,
  ): Decided<T> {
    const { claims } = this.parts;
    if (!project.isWritable) {
      throw new BusError("unavailable", `${project.key} is moving to the relay. Try again`);
    }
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
    if (!isShared(key)) {
      const project = this.projects.get(key);
      const formerKeys = project && this.projects.formerKeysOf(project);
      return { address: thread, program, server, bare: true, formerKeys };
    }
    const name = splitProject(key);
    const twin = this.projects.get(name.project);
    const bare = name.server === server && (!twin || twin.standing.sentAs === key);
    return { address: thread && formatAddress(thread, server), program, server, bare };
  }

  /** A step to read through, in which no lease is overdue. */
  look(project: StoredProject, actor: Actor = BUS_ACTOR): BoardStep {
    const { claims, shared, clock } = this.parts;
    if (isShared(project.key)) return new CopyStep(project, shared, actor, clock.wall());
    return claims.decide((claimsStep) => new BoardStep(project, claimsStep, actor));
  }

  /** Makes up for the claims and threads that ended while the rules could not change a project. */
  repair(project: StoredProject): void {
    const { threads } = this.parts;
    this.decide(project, (step) => {
      for (const number of project.leased.keys()) {
        if (!step.holdingOf(number)) work.giveBack(step, number, "its lease ended during a move");
      }
      for (const address of project.waits.keys()) {
        if (!step.claims.table.waitOf(address, waitKey(project.key)))
          waitList.forget(step, address);
      }
      for (const name of project.assignees()) {
        if (threads.get(name) && !threads.isAtWork(name)) depart(step, name);
      }
      // Its times may be by the relay's clock.
      followClockBack(step);
      step.mayHaveWork = true;
    });
  }

  /** A project that was to be shared stays here. */
  keepLocal(project: StoredProject, actor?: Actor): void {
    project.isFrozen = false;
    project.hasMoved = false;
    this.projects.note(project, { sentAs: null, space: null });
    this.repair(project);
    const unmark = (step: BoardStep): void => {
      // 0.1.0 kept the leases of other servers' threads here.
      dismiss(step, isRemote);
      if (project.record.shared) settings.configure(step, { shared: false });
    };
    this.decide(project, unmark, actor);
  }

  inEveryProject(rule: (step: BoardStep) => void): void {
    for (const project of this.projects.all) if (project.isWritable) this.decide(project, rule);
  }

  /**
   * Gives waiting threads the tasks that have come up. It runs before each commit, and must run
   * before a lease for anyone else, so that nobody passes a thread that waits.
   */
  readonly serveWaits = (): void => {
    for (const project of this.unserved) {
      this.unserved.delete(project);
      if (project.isWritable) this.decide(project, (step) => serveWaits(step, this.reachableSince));
    }
  };

  /** Nothing runs `thread` any more. Its leases and waits end with its other claims, after this. */
  exited(thread: string): void {
    this.inEveryProject((step) => depart(step, thread));
  }

  /** Gives back a lease that its worker never heard of. */
  withdraw(project: StoredProject, { key, token }: Holding): void {
    if (!project.isWritable || this.parts.claims.table.live(key)?.token !== token) return;
    this.decide(project, (step) => withdrawLease(step, parseTaskName(key).number));
  }

  /** For a task of a board: the command that leases it. */
  leaseCommand(resource: string, caller: Caller): string | undefined {
    const task = taskNamedBy(resource);
    if (!task || !(task.server || this.projects.get(task.project))) return undefined;
    const project = formatAddress(task.project, task.server);
    const key = keyAs(this.actorFor(project, caller), project, task.number);
    return `${caller.program} task take ${key}`;
  }

  /** An event of claims as its owner writes names, which on a project's sharer is without `@server`. */
  asOwnerWrites(event: ClaimEvent): ClaimEvent {
    const { key, spelled: full } = subjectOf(event);
    const project = isTold(event) && isOfBoard(key) && projectOfClaim(key);
    if (!project || !this.actorFor(project, { thread: null, program: "" }).bare) return event;
    const spelled = splitAddress(full).thread;
    return "waiter" in event
      ? { ...event, waiter: { ...event.waiter, spelled } }
      : { ...event, holding: { ...event.holding, key: spelled, spelled } };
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
    for (const part of [this.index, this.pollers, this.projects.unlisted]) part.close();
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
    if (!project?.isWritable || !mustFollow(project, this.parts.claims.table, event)) return;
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
