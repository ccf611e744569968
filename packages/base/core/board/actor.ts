import { BusError } from "../errors.ts";
import { formatAddress, parseAddress, splitAddress } from "../names.ts";
import { parseTaskName } from "./keys.ts";

/** Who acts on a board. A thread of another server reads and writes names from where it stands. */
export interface Actor {
  /** `thread`, `thread@server`, or null for a person at a terminal and for the bus itself. */
  address: string | null;
  /** How it runs the bus, for the commands that we suggest. */
  program: string;
  /** The name of the board's server, if it has one. */
  home: string | null;
  /** The actor's own server, when that is another. */
  visitingFrom: string | null;
}

export function projectAs({ home, visitingFrom }: Actor, project: string): string {
  return visitingFrom === null ? project : `${project}@${home}`;
}

export function keyAs(actor: Actor, project: string, number: number): string {
  return projectAs(actor, `${project}-${number}`);
}

export function addressAs({ home, visitingFrom }: Actor, address: string): string {
  return visitingFrom === null || address.includes("@") ? address : `${address}@${home}`;
}

/** An address as the board stores it. */
export function parseWorker({ home, visitingFrom }: Actor, text: string): string {
  const { thread, server } = parseAddress(text, null);
  const its = server ?? visitingFrom;
  return formatAddress(thread, its === home ? null : its);
}

/** The number in a key that must be of `project`. */
export function parseSibling(actor: Actor, project: string, text: string): number {
  const name = parseTaskName(text);
  if (name.project === project && (name.server ?? actor.home) === actor.home) return name.number;
  throw new BusError(
    "invalid",
    `${text.trim()} is not of ${projectAs(actor, project)}: a link, or a call for many tasks, stays within one project`,
  );
}

export function actorAt(address: string | null, program: string, home: string | null): Actor {
  return { address, program, home, visitingFrom: address && splitAddress(address).server };
}
