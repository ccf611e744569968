import { isClosed, leaseKey, waitList } from "../../packages/base/core/board/index.ts";
import { durationOf, GIVEN, holdingChange } from "../../packages/base/core/claims/index.ts";
import { BusError, pastLimit, serverOf } from "../../packages/base/core/index.ts";
import type { BoardHead, ReplyTo, RequestOf } from "../../packages/base/protocol/index.ts";
import { type Clock, ignore } from "../../packages/base/system/index.ts";
import { isInGracePeriod, type SharedBoard, type Transaction } from "../state/index.ts";
import { checkChunk, checkWhole } from "./checks.ts";
import type { Heads } from "./heads.ts";
import {
  requireLogsArchived,
  requireRoom,
  requireRoomForTasks,
  SHARED_BOARD_LIMITS,
} from "./limits.ts";
import { appendTo, type BoardSteps, hasMailbox } from "./steps.ts";
import type { Upkeep } from "./upkeep.ts";

type Offer = Omit<RequestOf<"beginUpload">, "op">;
type Refusal = Extract<ReplyTo<"beginUpload">, { head: BoardHead }>;
type Moved = RequestOf<"finishUpload">;

interface Upload {
  server: string;
  offer: Offer;
  board: SharedBoard;
}

/** Projects on their way to the relay: one that is being shared, or a copy that heals a store. */
export class Uploads {
  private readonly byProject = new Map<string, Upload>();

  constructor(
    private readonly clock: Clock,
    private readonly steps: BoardSteps,
    private readonly upkeep: Upkeep,
    private readonly heads: Heads,
  ) {}

  boards(): SharedBoard[] {
    return [...this.byProject.values()].map(({ board }) => board);
  }

  abandon(server: string): void {
    for (const [project, upload] of this.byProject) {
      if (upload.server === server) this.byProject.delete(project);
    }
  }

  begin(txn: Transaction, server: string, offer: Offer): ReplyTo<"beginUpload"> {
    const { project, origin, version } = offer;
    const refusal = this.refusalOf(txn, offer);
    if (refusal) return refusal;
    if ((this.byProject.get(project)?.server ?? server) !== server) return { result: "busy" };
    const names = new Set([...txn.state.projects.keys(), ...this.byProject.keys(), project]);
    if (names.size > SHARED_BOARD_LIMITS.projects) {
      throw pastLimit("one more shared project", SHARED_BOARD_LIMITS.projects, "projects");
    }
    const id = this.clock.randomId();
    const header = { project, origin, seq: 0, version, evictedThrough: 0, keysThrough: 0 };
    txn.write({ table: "board", id, value: { type: "begun", header, segments: [] } });
    const board = txn.state.board(id);
    this.byProject.set(project, { server, offer, board });
    return { result: "ready", epoch: this.heads.epochOf(board) };
  }

  add(txn: Transaction, server: string, chunk: RequestOf<"upload">): void {
    const { project, tasks, records, events, prunedKeys } = chunk;
    this.continue(server, project, ({ board, offer }) => {
      checkChunk(board, chunk);
      requireLogsArchived(txn.state);
      // What was shared once is taken back, even if it has grown, and beside the board that it replaces.
      requireRoom(txn.state, offer.healing ? 2 * SHARED_BOARD_LIMITS.chars : 0);
      if (!offer.healing)
        requireRoomForTasks(board, tasks.filter((task) => !isClosed(task)).length);
      appendTo(txn, board, { tasks, patches: [], records, events, prunedKeys }, 0);
    });
  }

  finish(txn: Transaction, server: string, moved: Moved): void {
    const { project } = moved;
    this.continue(server, project, ({ board, offer }) => {
      if (this.refusalOf(txn, offer)) {
        throw new BusError("conflict", `${project} changed at the relay during its upload`);
      }
      txn.decide(ignore);
      txn.decide((claims) => checkWhole(board, claims));
      this.byProject.delete(project);
      const value = { board: board.id, uploaded: board.header.seq, takenBy: null };
      txn.write({ table: "project", id: project, value });
      const { claims } = txn.state;
      claims.skipPast(moved.lastToken ?? 0);
      this.upkeep.endStrayClaims(txn);
      for (const lease of moved.leases) placeLease(txn, board, lease);
      this.placeWaits(txn, board, moved.waits);
      this.upkeep.settle(txn);
    });
  }

  /** A refusal ends the upload, so that one with a piece missing is never finished. */
  private continue(server: string, project: string, work: (upload: Upload) => void): void {
    const upload = this.byProject.get(project);
    if (upload?.server !== server) {
      throw new BusError("conflict", `${server} is not uploading ${project}`);
    }
    try {
      work(upload);
    } catch (error) {
      this.byProject.delete(project);
      throw error;
    }
  }

  private refusalOf(txn: Transaction, offer: Offer): Refusal | undefined {
    const { project, origin, version, healing } = offer;
    const [live, tombstone] = [this.heads.live(project), this.heads.tombstone(project, origin)];
    if (live?.origin === origin) {
      // Once verbs run again, a copy that replaced the project would undo them.
      const replaces = healing && isInGracePeriod(txn) && version > live.version;
      return replaces ? undefined : { result: "present", head: live };
    }
    if (tombstone && tombstone.version >= version) return { result: "unshared", head: tombstone };
    return live && { result: "name_taken", head: live };
  }

  private placeWaits(txn: Transaction, board: SharedBoard, waits: Moved["waits"]): void {
    const first = txn.events.length;
    this.steps.act(txn, board, (step) => {
      for (const { owner: address, leftMs, ttlMs, capabilities, labels } of waits) {
        if (leftMs <= 0 || !hasMailbox(txn.state, address)) continue;
        waitList.join(step, { address, ttlMs, capabilities, labels }, leftMs);
      }
    });
    for (const event of txn.events.slice(first)) {
      if (event.type === "queued") txn.post(serverOf(event.waiter.owner), { type: "event", event });
    }
  }
}

/** It keeps its token, and its server is sent it. A task whose lease is left out is given back. */
function placeLease(
  txn: Transaction,
  { project }: SharedBoard,
  lease: Moved["leases"][number],
): void {
  const { number, owner, token, ttlMs, pickup, leftMs } = lease;
  const [task, key] = [project.leased.get(number), leaseKey(project.key, number)];
  if (task?.holder !== owner || txn.state.claims.live(key) || !hasMailbox(txn.state, owner)) return;
  const expiresAt = txn.now + Math.max(1, Math.min(leftMs, durationOf(lease)));
  const renewedAt = expiresAt - durationOf(lease);
  const request = { key, spelled: key, owner, reason: task.title, ttlMs };
  const times = { claimedAt: renewedAt, renewedAt, expiresAt };
  const holding = {
    ...request,
    ...times,
    token,
    ticket: pickup ? GIVEN : 0,
    pickup,
    lapsed: false,
  };
  txn.write(holdingChange(key, holding));
  const event = { type: "acquired", holding } as const;
  txn.record([event]);
  txn.post(serverOf(owner), { type: "event", event });
}
