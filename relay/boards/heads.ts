import type { BoardHead, LogPosition } from "../../packages/base/protocol/index.ts";
import type { SharedBoard, SharedState, Transaction } from "../state/index.ts";

/** Says where the logs stand, as servers see them. */
export class Heads {
  constructor(
    private readonly state: SharedState,
    private readonly storeId: () => string,
  ) {}

  /** Another store may go on differently from the same entry, so its log has another name. */
  epochOf({ id }: SharedBoard): string {
    return `${id}.${this.storeId()}`;
  }

  positionOf(board: SharedBoard): LogPosition {
    return { epoch: this.epochOf(board), seq: board.header.seq };
  }

  /** Whether a copy at `position` has applied entry `seq` of this very log. */
  hasReached(board: SharedBoard, position: LogPosition, seq: number): boolean {
    return position.epoch === this.epochOf(board) && position.seq >= seq;
  }

  live(project: string): BoardHead | undefined {
    const shared = this.state.projects.get(project);
    if (!shared) return undefined;
    const board = this.state.board(shared.board);
    const { origin, version } = board.header;
    const { uploaded, takenBy } = shared;
    return {
      project,
      origin,
      ...this.positionOf(board),
      uploaded,
      version,
      takenBy,
      dropped: false,
    };
  }

  tombstone(project: string, origin: string): BoardHead | undefined {
    return this.state.table("tombstone").get(tombstoneId(project, origin));
  }

  /** The project's head, or else the last tombstone under its name. */
  of(project: string): BoardHead | undefined {
    const isOfIt = (head: BoardHead): boolean => head.project === project;
    return this.live(project) ?? [...this.state.table("tombstone").values()].findLast(isOfIt);
  }

  all(): BoardHead[] {
    const live = [...this.state.projects.keys()].flatMap((project) => this.live(project) ?? []);
    const heads = [...this.state.table("tombstone").values(), ...live];
    return [...new Map(heads.map((head) => [head.project, head])).values()];
  }

  changedBy({ changes }: Transaction): BoardHead[] {
    const projects = new Set<string | undefined>();
    for (const { table, id, value } of changes) {
      if (table === "project") projects.add(id);
      else if (table === "tombstone") projects.add(value?.project);
      else if (table === "board" && value?.type === "logged") {
        projects.add(this.state.boards.get(id)?.header.project);
      }
    }
    return [...projects].flatMap((project) => (project && this.of(project)) || []);
  }
}

export function tombstoneId(project: string, origin: string): string {
  return `${project} ${origin}`;
}
