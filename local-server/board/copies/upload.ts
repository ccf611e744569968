import { leaseKey, projectOfClaim, waitKey } from "../../../packages/base/core/board/index.ts";
import { isRemote } from "../../../packages/base/core/index.ts";
import type { RequestOf } from "../../../packages/base/protocol/index.ts";
import type { Connection } from "../../link/index.ts";
import type { StoredProject } from "../projects.ts";
import { contentsOf, NO_CONTENT, type Renaming } from "./contents.ts";
import { historyOf, keysInEvents } from "./history.ts";
import { type CopyParts, giveWay } from "./parts.ts";

type MovedClaims = Pick<RequestOf<"finishUpload">, "leases" | "waits" | "lastToken">;

export const NO_CLAIMS: MovedClaims = { leases: [], waits: [] };

/** In a shared project every address is full. */
export function asShared({ link }: CopyParts, key: string): Renaming {
  return {
    key,
    address: (stored: string): string => (isRemote(stored) ? stored : link.addressOf(stored)),
  };
}

/** Sends all that lies between the beginning of an upload and its finish. */
export async function sendContents(
  parts: CopyParts,
  connection: Connection,
  project: StoredProject,
  to: Renaming,
): Promise<void> {
  const { patches: _none, ...empty } = NO_CONTENT;
  const upload = { op: "upload", project: to.key, ...empty } as const;
  await giveWay(parts);
  for (const { patches: _none, ...piece } of contentsOf(parts.store, project, to)) {
    await connection.request({ ...upload, ...piece });
  }
  for (const events of historyOf(parts.streams.events, keysInEvents(parts.board, project), to)) {
    await (events.length > 0 ? connection.request({ ...upload, events }) : giveWay(parts));
  }
}

/** The leases and waits of a local project, as they are now. */
export function claimsOf({ claims }: CopyParts, project: StoredProject, to: Renaming): MovedClaims {
  const [table, now] = [claims.catchUp(), claims.clockSteps.now()];
  const leases = [...project.leased.keys()].flatMap((number) => {
    const holding = table.live(leaseKey(project.key, number));
    if (!holding) return [];
    const { owner, ttlMs, expiresAt, token, pickup } = holding;
    return { owner: to.address(owner), ttlMs, leftMs: expiresAt - now, number, token, pickup };
  });
  const waiters = [...table.waitersByKey.get(waitKey(project.key))];
  const waits = waiters
    .sort((a, b) => a.ticket - b.ticket)
    .map(({ owner, ttlMs, expiresAt }) => {
      const { capabilities = [], labels = [] } = project.waits.get(owner) ?? {};
      return { owner: to.address(owner), ttlMs, leftMs: expiresAt - now, capabilities, labels };
    });
  return { leases, waits, lastToken: table.lastToken };
}

/**
 * Ends the local claims of a project that lives elsewhere now. As `released`, their owners are not
 * told: the relay gives each its lease or wait again.
 */
export function endLocalClaims(
  { claims }: CopyParts,
  { key }: StoredProject,
  cause: "released" | "vanished" | "unshared",
): void {
  const isOfProject = (claim: { key: string }): boolean => projectOfClaim(claim.key) === key;
  claims.decide((step) => {
    const { waiters, holdings } = step.table;
    for (const waiter of [...waiters.values()].filter(isOfProject)) step.dequeue(waiter, cause);
    for (const holding of [...holdings.values()].filter(isOfProject)) {
      if (!holding.lapsed) step.end(holding, cause);
    }
  });
}
