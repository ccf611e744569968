import { type BusError, formatAddress } from "../../../packages/base/core/index.ts";
import type { BoardHead } from "../../../packages/base/protocol/index.ts";
import type { StoredProject } from "../projects.ts";
import type { KnownHeads } from "./heads.ts";
import type { CopyParts } from "./parts.ts";

/** All that this server has under the name of one shared project, such as `AG@home`. */
export class SharedName {
  /** Why the relay would not have the local project, which is then no longer marked. */
  refusal: BusError | undefined;
  /** The copy that is being built, the entry that it must reach, and the version with which its log began. */
  draft: { project: StoredProject; goal: number; firstVersion: number } | undefined;
  /** What the relay has answered on this connection, and would answer in the same way again. */
  readonly asked = new Set<string>();

  constructor(
    readonly parts: CopyParts,
    readonly heads: KnownHeads,
    readonly key: string,
  ) {}

  get head(): BoardHead | undefined {
    return this.heads.get(this.key);
  }

  get copy(): StoredProject | undefined {
    return this.parts.board.projects.get(this.key);
  }

  /** The local project that is to become this shared one, or has. */
  get local(): StoredProject | undefined {
    const { key, head, heads, parts } = this;
    return parts.board.projects.local.find((project) => {
      const { sentAs, space } = project.standing;
      if (sentAs !== null) return sentAs === key && space === heads.space;
      // It is busy under another name.
      if (project.isFrozen) return false;
      const isMarked = project.record.shared;
      return (
        supersedes(head, project) ||
        (isMarked && formatAddress(project.key, parts.link.server) === key)
      );
    });
  }

  /** Says what the server did by itself, in the event stream and in its log. */
  report(type: string, detail: Record<string, unknown>): void {
    this.parts.board.announce(type, null, detail);
    this.parts.log.info(detail, `bus.board.${type}`);
  }
}

/** Whether the relay has, or had, a later state of a local project. */
export function supersedes(head: BoardHead | undefined, { standing }: StoredProject): boolean {
  return head?.origin === standing.origin && head.version > standing.version;
}

export function hasReached({ standing }: StoredProject, head: BoardHead): boolean {
  return standing.epoch === head.epoch && (standing.seq ?? 0) >= head.seq;
}
