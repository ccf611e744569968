import { dismiss, projectOfClaim } from "../../packages/base/core/board/index.ts";
import { BusError, serverOf } from "../../packages/base/core/index.ts";
import type { ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import { ignore } from "../../packages/base/system/index.ts";
import { isInGracePeriod, refuseInGracePeriod, type Transaction } from "../state/index.ts";
import { answersOf } from "./answers.ts";
import { type Heads, tombstoneId } from "./heads.ts";
import type { BoardSteps } from "./steps.ts";
import type { Upkeep } from "./upkeep.ts";

const TOMBSTONES_KEPT = 10_000;

/** A server takes a project in two moves: it freezes it and copies the end of its log, then drops it. */
export class Unsharing {
  constructor(
    private readonly steps: BoardSteps,
    private readonly upkeep: Upkeep,
    private readonly heads: Heads,
  ) {}

  freeze(txn: Transaction, server: string, project: string): ReplyTo<"freeze"> {
    // A newer copy may yet replace it.
    refuseInGracePeriod(txn);
    const [shared, before] = [txn.state.projects.get(project), this.heads.live(project)];
    if (!shared || !before)
      throw new BusError("not_found", `there is no shared project ${project}`);
    if ((shared.takenBy ?? server) !== server) {
      const remedy = `If that machine is gone for good: bus relay forget ${shared.takenBy}`;
      throw new BusError(
        "conflict",
        `${project} is being made local on ${shared.takenBy}. ${remedy}`,
      );
    }
    const board = txn.state.board(shared.board);
    if (shared.takenBy === null) {
      const isOthers = (address: string): boolean => serverOf(address) !== server;
      txn.decide(ignore);
      this.upkeep.settle(txn);
      this.upkeep.depart(txn, board, isOthers);
      this.steps.act(txn, board, (step) => dismiss(step, isOthers));
      txn.write({ table: "project", id: project, value: { ...shared, takenBy: server } });
    }
    const head = { ...before, ...this.heads.positionOf(board), takenBy: server };
    const waits = [...board.project.waits.values()].filter(
      ({ address }) => serverOf(address) === server,
    );
    return { head, waits, answers: answersOf(txn, server) };
  }

  /** A store that was put back has a project that was made local since, and learns of it this way too. */
  drop(txn: Transaction, server: string, { project, origin, version }: RequestOf<"drop">): void {
    const live = this.heads.live(project);
    if (live?.origin === origin) {
      const mayDrop = live.takenBy === server || isInGracePeriod(txn);
      if (!mayDrop || live.version > version) return;
      txn.write({ table: "project", id: project, value: null });
      endClaims(txn, project, server);
    } else if ((this.heads.tombstone(project, origin)?.version ?? -1) >= version) return;

    const tombstones = txn.state.table("tombstone");
    const id = tombstoneId(project, origin);
    // It is written afresh, so that it is the newest.
    const [oldest] = tombstones.size < TOMBSTONES_KEPT ? [] : tombstones.keys();
    const replaced = tombstones.has(id) ? id : oldest;
    if (replaced !== undefined) txn.write({ table: "tombstone", id: replaced, value: null });
    const log = { epoch: "", seq: 0, uploaded: 0 };
    const value = { project, origin, ...log, version, takenBy: server, dropped: true };
    txn.write({ table: "tombstone", id, value });
  }
}

/** The taker's threads have theirs on its server by now, and so are not told. */
function endClaims(txn: Transaction, project: string, taker: string): void {
  const causeFor = (owner: string): "released" | "unshared" =>
    serverOf(owner) === taker ? "released" : "unshared";
  txn.decide((claims) => {
    for (const waiter of [...claims.table.waiters.values()]) {
      if (projectOfClaim(waiter.key) === project) claims.dequeue(waiter, causeFor(waiter.owner));
    }
    for (const holding of [...claims.table.holdings.values()]) {
      if (holding.lapsed || projectOfClaim(holding.key) !== project) continue;
      claims.end(holding, causeFor(holding.owner));
    }
  });
}
