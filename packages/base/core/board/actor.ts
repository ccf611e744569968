import { BusError, formatAddress, parseAddress, splitAddress } from "../index.ts";
import { parseTaskName } from "./keys.ts";

/** Who acts on a board. To a thread of another server, keys and threads here end in `@server`. */
export interface Actor {
  /** `thread`, `thread@server`, or null for a person at a terminal and for the bus itself. */
  address: string | null;
  /** How it runs the bus, for the commands that we suggest. */
  program: string;
  /** The name of the server that keeps the board, if it has one. */
  boardServer: string | null;
  /** The actor's own server, when that is another. */
  remoteServer: string | null;
}

export function projectAs({ boardServer, remoteServer }: Actor, project: string): string {
  return remoteServer === null ? project : `${project}@${boardServer}`;
}

export function keyAs(actor: Actor, project: string, number: number): string {
  return projectAs(actor, `${project}-${number}`);
}

/** An address as the board stores it. */
export function parseWorker({ boardServer, remoteServer }: Actor, text: string): string {
  const { thread, server } = parseAddress(text, null);
  const its = server ?? remoteServer;
  return formatAddress(thread, its === boardServer ? null : its);
}

/** The number in a key that must be of `project`. */
export function parseSibling(actor: Actor, project: string, text: string): number {
  const name = parseTaskName(text);
  if (name.project === project && (name.server ?? actor.boardServer) === actor.boardServer)
    return name.number;
  throw new BusError(
    "invalid",
    `${text.trim()} is not of ${projectAs(actor, project)}: a link, or a call for many tasks, stays within one project`,
  );
}

export function actorAt(
  address: string | null,
  program: string,
  boardServer: string | null,
): Actor {
  return { address, program, boardServer, remoteServer: address && splitAddress(address).server };
}
