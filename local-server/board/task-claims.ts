import { leaseKey, parseTaskName, type TaskName } from "../../packages/base/core/board/index.ts";
import type { Holding } from "../../packages/base/core/claims/index.ts";
import { knownHolders } from "../claim-verbs/index.ts";
import type { Target } from "../claims/index.ts";
import type { BoardCall } from "./calls.ts";

// `task:AG-1` is a lease where AG is a project, and a plain claim where it is not. So a server that
// lacks the project, or had the claim first, can hold the plain one while another has the lease.

export function targetOf(key: string, shared: boolean): Target {
  return { resource: { key, spelled: key }, shared };
}

/** The plain claims that go by the same name as a task's lease. */
export function namesakesOf(
  lease: Target,
  { project, number }: TaskName,
  typed?: string,
): Target[] {
  const keys = new Set([typed ?? [], leaseKey(project, number)].flat());
  return [...keys]
    .flatMap((key) => [targetOf(key, false), targetOf(key, true)])
    .filter(({ resource, shared }) => resource.key !== lease.resource.key || shared);
}

export function holderOf(target: Target, { services }: BoardCall): Holding | undefined {
  return knownHolders(services, target)[0];
}

export function notePlainClaims(plain: Target[], call: BoardCall): void {
  for (const target of plain) {
    const holding = holderOf(target, call);
    if (!holding) continue;
    const scope = target.shared ? "shared" : "local";
    call.notes.push(
      `${holding.owner} has a plain ${scope} claim on ${holding.spelled}, which is not the task's lease`,
    );
  }
}

/** For a lease that has just begun. */
export function noteNamesakes({ key }: Holding, shared: boolean, call: BoardCall): void {
  notePlainClaims(namesakesOf(targetOf(key, shared), parseTaskName(key)), call);
}
