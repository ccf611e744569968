import {
  isShared,
  type ProjectName,
  splitProject,
} from "../../../packages/base/core/board/index.ts";
import { BusError, formatAddress } from "../../../packages/base/core/index.ts";
import type { LogPosition } from "../../../packages/base/protocol/index.ts";
import { ignore } from "../../../packages/base/system/index.ts";
import type { StoredProject } from "../projects.ts";
import { KnownHeads } from "./heads.ts";
import { Keeper } from "./keeper.ts";
import type { CopyParts } from "./parts.ts";
import { hasReached } from "./shared-name.ts";

/** A read waits this long for a relay that has gone silent, and then answers from the copy. */
const READ_WAIT_MS = 3_000;

/** Where a project's verbs run. */
export type Place = { scope: "local"; project: StoredProject } | { scope: "shared"; key: string };

export interface WholeCopy {
  project: StoredProject;
  position: LogPosition;
}

/** Says where each project lives, and keeps this server's copies of the shared ones. */
export class Copies {
  /** This server has started on a backup, so any of its local projects may have been shared since. */
  wasRestored = false;
  readonly heads: KnownHeads;
  readonly keeper: Keeper;

  constructor(private readonly parts: CopyParts) {
    this.heads = new KnownHeads(parts);
    this.keeper = new Keeper(parts, this.heads);
    parts.board.moved.on(({ from }) => parts.board.pollers.wake(from));
  }

  /** Whether the relay is about to say where a project lives, and may well disagree with the disk. */
  get isInDoubt(): boolean {
    return this.wasRestored && this.parts.link.hasYetToHear;
  }

  /** A plain `AG` is the local project, or else this server's own shared one, or else the only one. */
  named({ project: name, server }: ProjectName): Place | undefined {
    const { link, board } = this.parts;
    const key = formatAddress(name, server ?? link.server);
    if (server !== null && this.isKnown(key)) return { scope: "shared", key };
    // This server's threads have kept their leases, and know them by the shared name.
    const taken = server === null ? undefined : board.projects.takenAs(key);
    if (!taken && server !== null && server !== link.server) return undefined;
    const project = taken ?? board.projects.get(name);
    if (project) {
      const { sentAs } = project.standing;
      return project.hasMoved && sentAs
        ? { scope: "shared", key: sentAs }
        : { scope: "local", project };
    }
    if (server !== null) return undefined;
    const all = this.sharedAs(name);
    // A copy from another relay does not make the name ambiguous.
    const live = all.filter((one) => this.heads.get(one)?.dropped === false);
    const keys = live.length > 0 ? live : all;
    const [only, other] = keys.includes(key) ? [key] : keys;
    if (!other) return only === undefined ? undefined : { scope: "shared", key: only };
    throw new BusError("invalid", `${name} may be ${keys.join(" or ")}: write which`);
  }

  /** As `named`, for a change. It waits while the project moves, and asks the relay of one that is unknown. */
  find(name: ProjectName, program: string): Place | Promise<Place> {
    const place = this.named(name);
    return place && !this.movingAs(place) && !this.isInDoubt
      ? place
      : this.findLater(name, program);
  }

  /** As `find`, for a verb of claims. A long move must cost no lease, so this waits only for its last step. */
  findLease(name: ProjectName, program: string): Place | Promise<Place> {
    const place = this.named(name);
    if (place?.scope === "local" && !place.project.standing.sentAs) return place;
    if (place?.scope === "shared" && !this.parts.board.projects.get(place.key)?.isFrozen)
      return place;
    return this.find(name, program);
  }

  /** Whether a shared project is being made local here, or has been. */
  isTakenHere(key: string): boolean {
    if (this.heads.isBeingTaken(key)) return true;
    return !this.isKnown(key) && this.parts.board.projects.takenAs(key) !== undefined;
  }

  /** The keys of the shared projects that are called `name`, whoever shared them. */
  sharedAs(name: string): string[] {
    const copies = this.parts.board.projects.all.map(({ key }) => key).filter(isShared);
    const keys = new Set([...copies, ...this.heads.named(name).map(({ project }) => project)]);
    return [...keys]
      .filter((key) => splitProject(key).project === name && this.isKnown(key))
      .sort();
  }

  /** The whole copy as it is, which may be behind. */
  copyOf(key: string): WholeCopy | undefined {
    const project = this.parts.board.projects.get(key);
    if (!project?.standing.epoch) return undefined;
    return { project, position: { epoch: project.standing.epoch, seq: project.standing.seq ?? 0 } };
  }

  /** The copy, with every write that was answered before the call. */
  async catchUp(key: string): Promise<WholeCopy> {
    const { link } = this.parts;
    await link.repeating(async () => {
      await this.heads.refresh(await link.ready());
      await this.reachHead(key);
    });
    const copy = this.copyOf(key);
    if (copy) return copy;
    throw new BusError("not_found", `there is no shared project ${key}`);
  }

  /** Resolves once the copy has all that its head says now, or there is to be no copy. */
  reachHead(key: string): Promise<void> {
    const head = this.heads.get(key);
    return this.keeper.until(key, () => {
      const copy = this.parts.board.projects.get(key);
      return !!copy && !!head && hasReached(copy, head);
    });
  }

  /** Asks for the heads. False, and soon, if the relay is away. */
  async refresh(): Promise<boolean> {
    const { link, clock } = this.parts;
    if (this.parts.link.hasYetToHear) await link.ready({ isPatient: false }).catch(ignore);
    const { up } = link;
    if (!up?.supports("boards")) return false;
    return new Promise((resolve) => {
      const cancel = clock.after(READ_WAIT_MS, () => resolve(false));
      const heard = this.heads.refresh(up).then(
        () => true,
        () => false,
      );
      void heard.then(resolve).finally(cancel);
    });
  }

  /** The error for a name that `named` does not know. */
  unknown({ project, server }: ProjectName, program: string): BusError {
    const { link } = this.parts;
    const key = formatAddress(project, server);
    const isOwn = server === null || server === link.server;
    if (!isOwn) link.requireConfigured();
    if (!isOwn && !link.up) return link.failure();
    const taker = (server === null ? this.heads.tombstoneOf(project) : this.heads.get(key))
      ?.takenBy;
    const list = `See: ${program} task project list`;
    if (taker)
      return new BusError(
        "not_found",
        `${key} is no longer shared: it is local on ${taker}. ${list}`,
      );
    const remedy = isOwn
      ? `${list}, or start it with: ${program} task project add ${project}`
      : `If it exists, it is shared on ${server} with: bus task share ${project}`;
    const doubt = link.config && !link.up ? ", unless it was shared while the relay was away" : "";
    return new BusError("not_found", `there is no project ${key}${doubt}. ${remedy}`);
  }

  private async findLater(name: ProjectName, program: string): Promise<Place> {
    const { link } = this.parts;
    if (!this.named(name) || this.isInDoubt) {
      if (link.config && name.server !== null) await link.ready().catch(ignore);
      await this.refresh();
    }
    for (let place = this.named(name); place; place = this.named(name)) {
      const key = this.movingAs(place);
      if (!key) return place;
      const isSettled = (): boolean => {
        const now = this.named(name);
        return !now || !this.movingAs(now);
      };
      await link
        .ready()
        .then(() => this.keeper.until(key, isSettled))
        .catch((error: unknown) => {
          // An upload that is cut short leaves the project local.
          if (!isSettled()) throw error;
        });
      if (isSettled()) continue;
      const remedy = `Connect to it again, or make the project local with: ${program} task unshare ${name.project}`;
      throw new BusError("conflict", `${key} was sent to another relay. ${remedy}`);
    }
    throw this.unknown(name, program);
  }

  /** The shared name of a project that is between the two scopes, where no verb can run on it. */
  private movingAs(place: Place): string | undefined {
    if (place.scope === "shared") return this.heads.isBeingTaken(place.key) ? place.key : undefined;
    const { key, isWritable, standing } = place.project;
    return isWritable ? undefined : (standing.sentAs ?? formatAddress(key, this.parts.link.server));
  }

  private isKnown(key: string): boolean {
    const { projects } = this.parts.board;
    const head = this.heads.get(key);
    if (!head || head.dropped) return isShared(key) && projects.get(key) !== undefined;
    // It is local here, and the relay is about to hear so.
    return head.takenBy !== this.parts.link.server || this.heads.isBeingTaken(key);
  }
}
