import { isDeepStrictEqual } from "node:util";
import { splitProject } from "../../../packages/base/core/board/index.ts";
import type { BoardHead } from "../../../packages/base/protocol/index.ts";
import { Emitter } from "../../../packages/base/system/index.ts";
import type { Connection } from "../../link/index.ts";
import type { CopyParts } from "./parts.ts";

/** Where each shared project stands, as the relay last said. It is not stored. */
export class KnownHeads {
  /** Fires with a project's key. */
  readonly changed = new Emitter<string>();
  /** Whose relay they are from. */
  space: string | null = null;
  private byKey = new Map<string, BoardHead>();

  constructor(private readonly parts: CopyParts) {}

  /** It may be a tombstone. */
  get(key: string): BoardHead | undefined {
    return this.byKey.get(key);
  }

  keys(): string[] {
    return [...this.byKey.keys()];
  }

  /** Those of projects that are shared now. */
  live(): BoardHead[] {
    return [...this.byKey.values()].filter(({ dropped }) => !dropped);
  }

  named(name: string): BoardHead[] {
    return this.live().filter(({ project }) => splitProject(project).project === name);
  }

  /** That of a project which was called `name`, whoever shared it. */
  tombstoneOf(name: string): BoardHead | undefined {
    const all = [...this.byKey.values()];
    return all.find(({ project, dropped }) => dropped && splitProject(project).project === name);
  }

  /** Whether the relay has frozen the project for this server, which has yet to make it local. */
  isBeingTaken(key: string): boolean {
    const { link, board } = this.parts;
    const head = this.byKey.get(key);
    if (!head || head.dropped || head.takenBy !== link.server) return false;
    return (board.projects.unshared.get(key, head.origin)?.version ?? -1) < head.version;
  }

  hear(head: BoardHead): void {
    const known = this.byKey.get(head.project);
    // A pushed head can overtake the one in a reply.
    if (known?.epoch === head.epoch && known.seq > head.seq) return;
    if (isDeepStrictEqual(known, head)) return;
    this.byKey.set(head.project, head);
    this.changed.emit(head.project);
  }

  /** `all` are the relay's heads at the start of a connection, or none once there is no relay. */
  replace(all: BoardHead[]): void {
    this.byKey = new Map(all.map((head) => [head.project, head]));
  }

  /** Resolves once the heads include every write that was answered before the call. */
  async refresh(connection: Connection): Promise<void> {
    await connection.request({ op: "boards" }, (reply) => {
      for (const head of reply?.heads ?? []) this.hear(head);
    });
  }
}
