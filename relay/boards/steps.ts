import { type Actor, BoardStep, BUS_ACTOR, commit } from "../../packages/base/core/board/index.ts";
import {
  asBusError,
  BusError,
  LIMITS,
  messageOf,
  serverOf,
} from "../../packages/base/core/index.ts";
import { type LogContent, type Mail, patchBetween } from "../../packages/base/protocol/index.ts";
import { ignore, type Log } from "../../packages/base/system/index.ts";
import type { SharedBoard, SharedState, Transaction } from "../state/index.ts";

export interface StepResult<T> {
  step: BoardStep;
  result: T;
}

/** Runs the rules of `core/board` on the relay's projects, and logs what they do. */
export class BoardSteps {
  /** The boards whose waiters might get a task now. */
  readonly unserved = new Set<SharedBoard>();
  /** Why the rules failed on a board. It runs no more in this term, and all else goes on. */
  readonly faults = new Map<SharedBoard, string>();

  constructor(
    private readonly state: SharedState,
    private readonly log: Log,
  ) {}

  /** The board of a project, unless that is frozen or has failed. */
  running(project: string | undefined): SharedBoard | undefined {
    const shared = project === undefined ? undefined : this.state.projects.get(project);
    const board = shared?.takenBy === null ? this.state.board(shared.board) : undefined;
    return board && !this.faults.has(board) ? board : undefined;
  }

  allRunning(): SharedBoard[] {
    return [...this.state.projects.keys()].flatMap((project) => this.running(project) ?? []);
  }

  /** Throws a `BusError` if the rule refuses or fails. No claim may be overdue. */
  decide<T>(
    txn: Transaction,
    board: SharedBoard,
    rule: (step: BoardStep) => T,
    actor: Actor,
  ): StepResult<T> {
    // What a failed rule did to the claims is in their table, and so must reach the journal too.
    const outcome = txn.decide((claims): StepResult<T> | BusError => {
      const step = new BoardStep(board.project, claims, actor);
      let mayRefuse = actor !== BUS_ACTOR;
      try {
        const result = rule(step);
        mayRefuse = false;
        commit(step);
        return { step, result };
      } catch (error) {
        if (mayRefuse && claims.changes.length === 0) return asBusError(error);
        return this.halt(board, messageOf(error));
      }
    });
    if (outcome instanceof BusError) throw outcome;
    const { step } = outcome;
    if (step.tasks.size + step.records.length + step.events.length > 0) {
      // Timers also run in a store that was put back, and must not make it look newer than a copy.
      appendTo(txn, board, contentOf(step), actor === BUS_ACTOR ? 0 : 1);
    }
    for (const notice of step.notices) post(txn, notice.to, { type: "task", notice });
    if (step.mayHaveWork) this.unserved.add(board);
    return outcome;
  }

  /** A step of the bus itself. */
  act(txn: Transaction, board: SharedBoard, rule: (step: BoardStep) => void): void {
    if (this.faults.has(board)) return;
    txn.decide(ignore);
    try {
      this.decide(txn, board, rule, BUS_ACTOR);
    } catch (error) {
      if (!this.faults.has(board)) throw error;
    }
  }

  private halt(board: SharedBoard, why: string): BusError {
    this.faults.set(board, why);
    this.log.error({ project: board.header.project, why }, "a shared board has stopped");
    return faultError(board, why);
  }
}

export function faultError({ header: { project } }: SharedBoard, why: string): BusError {
  const remedy = `Restart the relay, or make it local with: bus task unshare ${project}`;
  return new BusError("internal", `${project} has stopped at the relay (${why}). ${remedy}`);
}

export function appendTo(
  txn: Transaction,
  { id, header }: SharedBoard,
  content: LogContent,
  versions: 0 | 1,
): void {
  const entry = {
    seq: header.seq + 1,
    version: header.version + versions,
    at: txn.now,
    ...content,
  };
  txn.write({ table: "board", id, value: { type: "logged", entry } });
}

/** Whether the relay keeps mail for a thread. */
export function hasMailbox({ servers }: SharedState, address: string): boolean {
  const server = servers.get(serverOf(address));
  return server !== undefined && !server.forgotten;
}

function contentOf(step: BoardStep): LogContent {
  const content: LogContent = { tasks: [], patches: [], records: step.records, events: [] };
  for (const { before, after } of step.tasks.values()) {
    if (before) content.patches.push(patchBetween(before, after));
    else content.tasks.push(after);
  }
  for (const { type, by, detail, task } of step.events) {
    const about = task && { number: task.number, state: task.state, revision: task.revision };
    content.events.push({ type, by, detail: detail && { ...detail }, task: about });
  }
  return content;
}

/** A server that stays away is told no more once its mail is at the limit. The board shows it all. */
export function post(
  txn: Transaction,
  to: string,
  mail: Extract<Mail, { type: "task" | "lost" }>,
): void {
  const server = serverOf(to);
  const hasRoom = txn.state.mailboxes.get(server).size < LIMITS.undeliveredPerServer;
  if (hasRoom && hasMailbox(txn.state, to)) txn.post(server, mail);
}
