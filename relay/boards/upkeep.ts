import {
  BOARD_LIMITS,
  type BoardStep,
  depart,
  followClaim,
  followClockBack,
  leaseKey,
  mustFollow,
  projectOfClaim,
  type ReachableSince,
  readTaskName,
  runWhatIsDue,
  serveWaits,
  waitKey,
  waitList,
  work,
} from "../../packages/base/core/board/index.ts";
import { type ClaimEvent, isTaskWait, subjectOf } from "../../packages/base/core/claims/index.ts";
import { Multimap, serverOf } from "../../packages/base/core/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import {
  type Change,
  isFormerOwner,
  isInGracePeriod,
  type SharedBoard,
  type Transaction,
} from "../state/index.ts";
import type { BoardSteps } from "./steps.ts";

/** So that no entry of a log is much larger than that of the largest verb. */
const TASKS_PER_STEP = BOARD_LIMITS.tasksPerCall;

/** What the bus itself does to boards: it keeps them in line with the claims, and with the time. */
export class Upkeep {
  /** Since when each server has been connected and reconciled. */
  private readonly reconciledAt = new Map<string, number>();
  private readonly reachableSince: ReachableSince = (address) =>
    this.reconciledAt.get(serverOf(address));

  constructor(private readonly steps: BoardSteps) {}

  beginTerm(txn: Transaction): void {
    this.align(txn);
  }

  reconciled({ now }: Transaction, server: string): void {
    if (!this.reconciledAt.has(server)) this.reconciledAt.set(server, now);
    for (const board of this.steps.allRunning()) this.steps.unserved.add(board);
  }

  disconnected(server: string): void {
    this.reconciledAt.delete(server);
  }

  /** Follows what `txn` has done to the claims so far, and then serves the waiters. */
  settle(txn: Transaction): void {
    if (txn.state.projects.size === 0) return;
    // Or an overdue lease would end in a step below, when it is too late to follow that.
    txn.decide(ignore);
    this.follow(txn);
    if (txn.changes.slice(txn.settled.changes).some(mayPartLeases)) this.align(txn);
    this.serve(txn);
    txn.settled.changes = txn.changes.length;
  }

  /** When `runWhatIsDue` next has work. */
  nextDeadline(): number {
    return Math.min(...this.steps.allRunning().map(({ project }) => project.deadlines.next()));
  }

  runWhatIsDue(txn: Transaction): void {
    for (const board of this.steps.allRunning()) {
      if (board.project.deadlines.next() <= txn.now) this.steps.act(txn, board, runWhatIsDue);
    }
  }

  /** Frees what is assigned to the threads that `picks` chooses. */
  depart(txn: Transaction, board: SharedBoard, picks: (address: string) => boolean): void {
    const { project } = board;
    for (const address of project.assignees().filter(picks)) {
      do this.steps.act(txn, board, (step) => depart(step, address, TASKS_PER_STEP));
      while (project.assigned.get(address).size > 0 && !this.steps.faults.has(board));
    }
  }

  /** Makes tasks and claims agree, after a change that no rule of claims made. It costs no attempt. */
  align(txn: Transaction): void {
    txn.decide(ignore);
    this.follow(txn);
    this.endStrayClaims(txn);
    for (const board of this.steps.allRunning()) {
      this.inSteps(txn, board, [...board.project.leased.keys()], alignTask);
      this.steps.act(txn, board, forgetEndedWaits);
      // Its times may be by the clock of another relay, or of the server that uploaded it.
      this.steps.act(txn, board, followClockBack);
      this.depart(txn, board, (address) => !!txn.state.server(serverOf(address)).forgotten);
      this.steps.unserved.add(board);
    }
  }

  private follow(txn: Transaction): void {
    const ends = new Multimap<SharedBoard, ClaimEvent>();
    for (const event of txn.events.slice(txn.settled.events)) {
      if (event.type !== "ended" && event.type !== "dequeued") continue;
      const board = this.steps.running(projectOfClaim(subjectOf(event).key));
      if (board && mustFollow(board.project, txn.state.claims, event)) ends.add(board, event);
    }
    for (const board of ends.keys()) {
      this.inSteps(txn, board, [...ends.get(board)], (step, event) =>
        followClaim(step, event, this.reachableSince),
      );
    }
    txn.settled.events = txn.events.length;
  }

  private serve(txn: Transaction): void {
    const { steps } = this;
    if (isInGracePeriod(txn)) return;
    for (const board of steps.unserved) {
      if (board.project.waits.size > 0 && steps.running(board.header.project) === board) {
        steps.act(txn, board, (step) => serveWaits(step, this.reachableSince));
      }
      steps.unserved.delete(board);
    }
  }

  /** Ends each claim on a board's keys that is not one of its leases or waits. */
  endStrayClaims(txn: Transaction): void {
    const boardOf = (key: string): SharedBoard | undefined =>
      this.steps.running(projectOfClaim(key));
    txn.decide((claims) => {
      for (const waiter of [...claims.table.waiters.values()]) {
        const waits = boardOf(waiter.key)?.project.waits;
        if (waits && !(isTaskWait(waiter) && waits.has(waiter.owner))) {
          claims.dequeue(waiter, "vanished");
        }
      }
      for (const holding of [...claims.table.holdings.values()]) {
        const project = holding.lapsed ? undefined : boardOf(holding.key)?.project;
        if (!project) continue;
        const { key, owner } = holding;
        const number = readTaskName(key)?.number ?? 0;
        const holder = key === leaseKey(project.key, number) && project.leased.get(number)?.holder;
        const isLease = holder && (owner === holder || isFormerOwner(owner, holder));
        if (!isLease) claims.end(holding, "vanished");
      }
    });
    txn.settled.events = txn.events.length;
  }

  private inSteps<T>(
    txn: Transaction,
    board: SharedBoard,
    items: T[],
    rule: (step: BoardStep, item: T) => void,
  ): void {
    while (items.length > 0) {
      const some = items.splice(0, TASKS_PER_STEP);
      this.steps.act(txn, board, (step) => {
        for (const item of some) rule(step, item);
      });
    }
  }
}

/** A new or thawed project, a store that started over, a forgotten server, or a name that was taken over. */
function mayPartLeases({ table, value }: Change): boolean {
  if (table === "server") return !!value?.forgotten;
  if (table === "holding") return !!value && !value.lapsed && isFormerOwner(value.owner);
  return table === "project" || table === "store";
}

function alignTask(step: BoardStep, number: number): void {
  const [{ holder }, owner] = [step.get(number), step.holdingOf(number)?.owner];
  if (owner === undefined) work.giveBack(step, number, `the lease of ${holder} ended: vanished`);
  // A namesake on the new home must not finish the work of a thread on the former one.
  else if (owner !== holder) step.note(number, { holder: owner });
}

function forgetEndedWaits(step: BoardStep): void {
  const { project, claims } = step;
  for (const address of project.waits.keys()) {
    if (!claims.table.waitOf(address, waitKey(project.key))) waitList.forget(step, address);
  }
}
