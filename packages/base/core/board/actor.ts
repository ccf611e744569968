import { BusError, formatAddress, parseAddress, splitAddress } from "../index.ts";
import { isShared, parseTaskName, splitProject, taskKey } from "./keys.ts";

/** Who acts on a project, and how it writes names. */
export interface Actor {
  /**
   * `thread` in a local project, and `thread@server` in a shared one. Null for a person at a terminal,
   * and for the bus itself.
   */
  address: string | null;
  /** How it runs the bus, for the commands that we suggest. */
  program: string;
  /** The name of its own server, if that has one. */
  server: string | null;
  /** Whether it writes keys, and its own server's threads, without `@server`. */
  bare: boolean;
  /** What the project was called while it was shared, if the actor's server has made it local. */
  formerKeys?: string[];
}

export const BUS_ACTOR: Actor = { address: null, program: "bus", server: null, bare: false };

export function projectAs({ bare }: Actor, project: string): string {
  return bare ? splitProject(project).project : project;
}

export function keyAs(actor: Actor, project: string, number: number): string {
  return taskKey(projectAs(actor, project), number);
}

/** A stored address, as the actor writes it. */
export function addressAs({ bare, server }: Actor, stored: string): string {
  const address = splitAddress(stored);
  return bare && address.server === server ? address.thread : stored;
}

/** An address as `project` stores it. */
export function parseWorker(actor: Actor, project: string, text: string): string {
  const { thread, server } = parseAddress(text, actor.server);
  return formatAddress(thread, server ?? (isShared(project) ? actor.server : null));
}

/** The number in a key that must be of `project`. */
export function parseSibling(actor: Actor, project: string, text: string): number {
  const [typed, own] = [parseTaskName(text), splitProject(project)];
  const isThere = typed.server === null || typed.server === (own.server ?? actor.server);
  if (typed.project === own.project && isThere) return typed.number;
  if (actor.formerKeys?.includes(formatAddress(typed.project, typed.server))) return typed.number;
  throw new BusError(
    "invalid",
    `${text.trim()} is not of ${projectAs(actor, project)}: a link, or a call for many tasks, stays within one project`,
  );
}
