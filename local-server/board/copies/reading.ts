import { isShared, type ProjectName } from "../../../packages/base/core/board/index.ts";
import { BusError, formatDuration, timestamp } from "../../../packages/base/core/index.ts";
import type { view } from "../../../packages/base/protocol/index.ts";
import type { BoardCall } from "../calls.ts";
import type { StoredProject } from "../projects.ts";

// A read sees every answered write. With the relay away it is answered from the copy, and says so.

const NOT_HEARD =
  "this server is still connecting, so any project that was shared while it was off is left out";

export interface Readable {
  project: StoredProject;
  /** To be spread into the answer. */
  age: view.CopyAge;
}

export async function projectToRead(call: BoardCall, name: ProjectName): Promise<Readable> {
  const { copies, board, claims, link } = call.services;
  const known = copies.named(name);
  const isLocal =
    known?.scope === "local" && known.project.standing.sentAs === null && !copies.isInDoubt;
  let isFresh = !isLocal && (await copies.refresh());
  if (isFresh) {
    const place = copies.named(name);
    const key = place?.scope === "shared" ? place.key : place?.project.standing.sentAs;
    if (key) isFresh = await reached(call, key);
  }
  claims.catchUp();
  const place = copies.named(name);
  if (!place) throw copies.unknown(name, call.caller.program);
  const project =
    place.scope === "local"
      ? place.project
      : (board.projects.get(place.key) ??
        board.projects.local.find(({ standing }) => standing.sentAs === place.key));
  if (!project) throw link.failure();
  return { project, age: ageOf(call, project, isFresh) };
}

/** Every project, local or shared. A server that knows of no shared one does not wait for the relay. */
export async function projectsToRead(call: BoardCall): Promise<Readable[]> {
  const { copies, board, claims } = call.services;
  const sharedKeys = (): string[] => [
    ...new Set([
      ...copies.heads.live().map(({ project }) => project),
      ...board.projects.all.flatMap(({ key, standing }) =>
        isShared(key) ? key : (standing.sentAs ?? []),
      ),
    ]),
  ];
  const fresh = new Set<string>();
  if (sharedKeys().length === 0) {
    if (call.services.link.hasYetToHear) call.notes.push(NOT_HEARD);
  } else if (await copies.refresh()) {
    const reach = async (key: string): Promise<unknown> =>
      (await reached(call, key)) && fresh.add(key);
    await Promise.all(sharedKeys().map(reach));
  }
  claims.catchUp();
  return board.projects.all.map((project) => ({
    project,
    age: ageOf(call, project, fresh.has(project.key)),
  }));
}

/** The age of the oldest. */
export function ageOfAll(all: Readable[]): view.CopyAge {
  const [oldest] = all.flatMap(({ age }) => age.as_of ?? []).sort();
  return oldest === undefined ? {} : { as_of: oldest };
}

async function reached({ services }: BoardCall, key: string): Promise<boolean> {
  try {
    await services.copies.reachHead(key);
    return true;
  } catch (error) {
    if (error instanceof BusError && error.code !== "internal") return false;
    throw error;
  }
}

function ageOf(call: BoardCall, { key, standing }: StoredProject, isFresh: boolean): view.CopyAge {
  const { copies, link, clock } = call.services;
  const name = isShared(key) ? key : standing.sentAs;
  const head = name && copies.heads.get(name);
  if (!name || (isFresh && head && head.origin === standing.origin)) return {};
  const since = standing.behindSince ?? link.checkpoint.heardAt ?? clock.wall();
  const why = !link.config
    ? "this server has no relay"
    : isFresh
      ? "the relay does not have it"
      : "the relay is away";
  const age = formatDuration(Math.max(0, clock.wall() - since));
  call.notes.push(`${why}, so this copy of ${name} is ${age} old (as of ${timestamp(since)})`);
  return { as_of: timestamp(since) };
}
