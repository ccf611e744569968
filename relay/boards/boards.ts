import {
  projectOfClaim,
  readTaskName,
  redeclare,
  withdrawLease,
} from "../../packages/base/core/board/index.ts";
import { isTaskWait, type Withdrawal } from "../../packages/base/core/claims/index.ts";
import { BusError, serverOf, threadOf } from "../../packages/base/core/index.ts";
import type { ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import type { ArchiveOptions } from "../journal/index.ts";
import {
  isInGracePeriod,
  type SharedBoard,
  type SharedState,
  type Transaction,
} from "../state/index.ts";
import { expireAnswers } from "./answers.ts";
import { Archive } from "./archive.ts";
import { checkTask } from "./checks.ts";
import { Heads } from "./heads.ts";
import { BoardSteps } from "./steps.ts";
import { Unsharing } from "./unsharing.ts";
import { Upkeep } from "./upkeep.ts";
import { Uploads } from "./uploads.ts";
import { Verbs } from "./verbs.ts";

/** The shared boards in one term: what the term tells them, and what the rest of the relay asks. */
export class Boards {
  readonly heads: Heads;
  readonly steps: BoardSteps;
  readonly upkeep: Upkeep;
  readonly archive: Archive;
  readonly verbs: Verbs;
  readonly uploads: Uploads;
  readonly unsharing: Unsharing;
  private readonly state: SharedState;

  constructor(options: ArchiveOptions & { storeId(): string }) {
    const { state, clock, log, storeId } = options;
    this.state = state;
    this.heads = new Heads(state, storeId);
    this.steps = new BoardSteps(state, log);
    this.upkeep = new Upkeep(this.steps);
    this.archive = new Archive(options);
    this.verbs = new Verbs(this.steps, this.upkeep, this.heads);
    this.uploads = new Uploads(clock, this.steps, this.upkeep, this.heads);
    this.unsharing = new Unsharing(this.steps, this.upkeep, this.heads);
  }

  beginTerm(txn: Transaction): void {
    if (this.state.boards.size + this.state.table("tombstone").size === 0) return;
    this.upkeep.beginTerm(txn);
    this.archive.sweepSoon();
  }

  /** Ends each transaction. It may be called sooner too. */
  settle(txn: Transaction): void {
    this.upkeep.settle(txn);
    this.dropUnused(txn);
    txn.heads = this.heads.changedBy(txn);
  }

  /** In a grace period the boards stand still, since a newer copy may yet replace them. */
  nextDeadline(now: number): number {
    const isStill = isInGracePeriod({ state: this.state, now });
    return isStill ? Number.POSITIVE_INFINITY : this.upkeep.nextDeadline();
  }

  tick(txn: Transaction): void {
    this.upkeep.settle(txn);
    if (!isInGracePeriod(txn)) this.upkeep.runWhatIsDue(txn);
    expireAnswers(txn);
    this.archive.evictRecalled(txn);
    this.settle(txn);
    this.archive.wake();
  }

  disconnected(server: string): void {
    this.upkeep.disconnected(server);
    this.uploads.abandon(server);
  }

  /** A lease is taken with a verb of the board, which alone knows whether its task is free. */
  refusePlainClaim(key: string): void {
    const project = projectOfClaim(key);
    if (project === undefined || !(isTaskWait({ key }) || this.state.projects.has(project))) return;
    const task = isTaskWait({ key }) ? `next ${project}` : `take ${key.slice("task:".length)}`;
    throw new BusError("conflict", `${key} is of a shared board. Lease it with: bus task ${task}`);
  }

  /** Gives back the task, if `key` is the lease of `owner`. */
  withdraw(txn: Transaction, owner: string, key: string, cause: Withdrawal): void {
    const [board, task] = [this.steps.running(projectOfClaim(key)), readTaskName(key)];
    if (!board || !task) return;
    txn.decide(ignore);
    if (this.state.claims.live(key)?.owner !== owner) return;
    this.steps.act(txn, board, (step) => withdrawLease(step, task.number, cause));
  }

  /** Nothing runs the thread any more. */
  depart(txn: Transaction, address: string): void {
    for (const board of this.steps.allRunning()) {
      this.upkeep.depart(txn, board, (assignee) => assignee === address);
    }
  }

  redeclare(txn: Transaction, address: string, capabilities: string[]): void {
    for (const board of this.steps.allRunning()) {
      if (!board.project.waits.has(address)) continue;
      this.steps.act(txn, board, (step) => redeclare(step, address, capabilities));
    }
  }

  assigneesOn(server: string): string[] {
    const all = this.steps.allRunning().flatMap(({ project }) => project.assignees());
    return [...new Set(all.filter((address) => serverOf(address) === server).map(threadOf))];
  }

  recall(txn: Transaction, request: RequestOf<"recall">): boolean {
    const board = this.boardOf(request.project);
    if (!board || !this.heads.hasReached(board, request, board.header.evictedThrough)) return false;
    request.tasks.forEach(checkTask);
    this.archive.recall(txn, board, request.tasks);
    return true;
  }

  /** The head is as it was at this call, and so is committed before any reply that follows. */
  async readLog({ project, epoch, after }: RequestOf<"log">): Promise<ReplyTo<"log">> {
    const [head = null, board] = [this.heads.of(project), this.boardOf(project)];
    const entries = board ? await this.archive.read(board, epoch === head?.epoch ? after : 0) : [];
    return { head, entries };
  }

  private boardOf(project: string): SharedBoard | undefined {
    const shared = this.state.projects.get(project);
    return shared && this.state.board(shared.board);
  }

  /** Drops the boards of abandoned uploads, and of projects that were replaced or made local. */
  private dropUnused(txn: Transaction): void {
    const { state, uploads } = this;
    if (state.boards.size === state.projects.size) return;
    const used = new Set([...state.sharedBoards(), ...uploads.boards()]);
    for (const board of state.boards.values()) {
      if (used.has(board)) continue;
      txn.write({ table: "board", id: board.id, value: null });
      this.steps.faults.delete(board);
      if (board.segments.length > 0) this.archive.sweepSoon();
    }
  }
}
