import {
  type BoardHost,
  isVerbName,
  onlyLeases,
  runVerb,
  type VerbName,
} from "../../packages/base/board/index.ts";
import type { Actor, BoardStep } from "../../packages/base/core/board/index.ts";
import { isTold, subjectOf } from "../../packages/base/core/claims/index.ts";
import { BusError, excerpt, formatAddress, serverOf } from "../../packages/base/core/index.ts";
import {
  parseAs,
  type ReplyTo,
  type RequestOf,
  schemaOf,
} from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import {
  refuseInGracePeriod,
  requireMailConfirmed,
  type SharedBoard,
  type Transaction,
} from "../state/index.ts";
import { keepAnswer, keptAnswer, type VerbAnswer } from "./answers.ts";
import { Gaps, readAroundReopened } from "./gaps.ts";
import { prepareHandoff } from "./handoff.ts";
import type { Heads } from "./heads.ts";
import { requireLogsArchived, requireRoomFor } from "./limits.ts";
import { type BoardSteps, faultError, type StepResult } from "./steps.ts";
import type { Upkeep } from "./upkeep.ts";

/** Runs the verbs that servers send. */
export class Verbs {
  constructor(
    private readonly steps: BoardSteps,
    private readonly upkeep: Upkeep,
    private readonly heads: Heads,
  ) {}

  answer(txn: Transaction, server: string, request: RequestOf<"board">): ReplyTo<"board"> {
    const { verb } = request;
    if (!isVerbName(verb)) {
      throw new BusError(
        "unsupported",
        `the relay has no verb ${excerpt(verb)}: upgrade the relay`,
      );
    }
    refuseInGracePeriod(txn);
    const idempotency = onlyLeases(verb) ? undefined : request.idempotency;
    const kept = idempotency && keptAnswer(txn, server, idempotency);
    if (kept) return kept;

    // An overdue lease ends first, which a refusal of this verb cannot undo.
    this.upkeep.settle(txn);
    const board = this.require(txn, request.project);
    requireLogsArchived(txn.state);
    if (onlyLeases(verb)) {
      txn.state.claims.requireQuota(txn, server);
      requireMailConfirmed(txn, server);
    }
    const gaps = this.gapsOf(board, request);
    try {
      const answer = this.run(txn, server, { ...request, verb }, board, gaps);
      if (idempotency) keepAnswer(txn, server, idempotency, answer);
      return answer;
    } catch (error) {
      if (!gaps.wereMet || this.steps.faults.has(board)) throw error;
      return { result: "missing", tasks: [...gaps.tasks], uniqueKeys: gaps.uniqueKeys };
    } finally {
      board.memory.archive = undefined;
    }
  }

  private require({ state }: Transaction, project: string): SharedBoard {
    const running = this.steps.running(project);
    if (running) return running;
    const [head, shared] = [this.heads.of(project), state.projects.get(project)];
    if (!shared) {
      const why = head ? `${head.takenBy} has made it local` : "See: bus task project list";
      throw new BusError("not_found", `there is no shared project ${project}. ${why}`);
    }
    const board = state.board(shared.board);
    const fault = this.steps.faults.get(board);
    if (fault !== undefined) throw faultError(board, fault);
    throw new BusError(
      "conflict",
      `${project} is being made local on ${shared.takenBy}, so nothing was changed`,
    );
  }

  private gapsOf(board: SharedBoard, { absent, uniqueKeys }: RequestOf<"board">): Gaps {
    const { evictedThrough, keysThrough } = board.header;
    const [{ lastNumber }, pruned] = [board.project.record, new Set(absent)];
    const isKnown = uniqueKeys && this.heads.hasReached(board, uniqueKeys, keysThrough);
    return new Gaps(
      (number) => evictedThrough > 0 && number <= lastNumber && !pruned.has(number),
      keysThrough === 0 ? [] : isKnown ? uniqueKeys.found : undefined,
    );
  }

  private run(
    txn: Transaction,
    server: string,
    request: RequestOf<"board"> & { verb: VerbName },
    board: SharedBoard,
    gaps: Gaps,
  ): VerbAnswer {
    const { verb, thread, program, bare, capabilities, threads } = request;
    const input = parseAs(schemaOf(verb), request.input, `the input of ${verb}`);
    const actor = { address: thread && formatAddress(thread, server), program, server, bare };
    const host: BoardHost = {
      decide: <T>(rule: (step: BoardStep) => T, acting: Actor): StepResult<T> =>
        this.steps.decide(txn, board, guarded(rule, txn, board, gaps), acting),
      serveWaits: (): void => this.upkeep.settle(txn),
      isPeer: (address: string): boolean => {
        const peer = txn.state.peers.get(address);
        return peer !== undefined && peer.activity !== "gone";
      },
    };
    const sendHandoff = verb === "task.pass" ? prepareHandoff(txn, actor, request) : ignore;
    const { result: value, notes } = runVerb(verb, input, { actor, capabilities, threads }, host);
    sendHandoff();
    this.upkeep.settle(txn);
    const claims = txn.events.filter(
      (event) => !isTold(event) && serverOf(subjectOf(event).owner) === server,
    );
    const position = this.heads.positionOf(board);
    return { result: "answered", value, notes, claims, position, repeated: false };
  }
}

/** The rule, which refuses before its commit if it has met a gap or is past a limit. */
function guarded<T>(
  rule: (step: BoardStep) => T,
  { state }: Transaction,
  board: SharedBoard,
  gaps: Gaps,
): (step: BoardStep) => T {
  return (step) => {
    board.memory.archive = gaps;
    const result = rule(step);
    readAroundReopened(step);
    if (gaps.wereMet) throw new BusError("not_found", "a task is not in the relay's memory");
    board.memory.archive = undefined;
    requireRoomFor(step, board, state);
    return result;
  };
}
